"""Command lines that select the other programs of an example for sm_100a, or sizes at which it still runs."""

_ATTENTION = ["", "--variant ts --is_causal", "--variant wasp"]
_PAIRS = ["", "--no-enable_2cta_tcgen5mma --no-use_tma_store"]

_COMMAND_LINES = {
    "aws/flash_attention.py": [
        f"--kernel flash_attention{kind} --seq_len 512 --heads 3" for kind in ("", "_manual", "_ws")
    ],
    "aws/gemm.py": ["", "--kernel gemm_manual", "--kernel gemm_ws"],
    "blockscaled_gemm_sm100/grouped_gemm_mxfp8_blockscaled_1d1d.py": [
        f"--batch-sizes 256,128 --N 512 --K 512 --no-bench {more}"
        for more in ("", "--no-persistent --transpose-b")
    ],
    "deepseek_v4/fp8_fp4_gemm_1d1d_sm100.py": ["--M 256 --N 8192 --K 512"],
    "flash_attention_sm100/gqa_fwd_bshd.py": _ATTENTION,
    "flash_attention_sm100/mha_fwd_bshd.py": _ATTENTION,
    "gemm_tcgen05/gemm_tcgen5mma_ws.py": _PAIRS,
    "gemm_tcgen05/gemm_tcgen5mma_ws_persistent.py": _PAIRS,
    # The last wave of tiles must be a partial one.
    "gemm_tcgen05/gemm_tcgen5mma_ws_persistent_streamk.py": ["--m 768 --n 256 --k 512"],
}


def command_lines(script: str) -> list[str]:
    return _COMMAND_LINES.get(script, [""])
