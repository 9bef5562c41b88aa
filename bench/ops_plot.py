import math
from collections.abc import Sequence
from html import escape

WIDTH, HEIGHT, MARGIN = 720, 360, 48
LARGEST_POWER = 14


def ratio_against_m(points: Sequence[tuple[int, float]], title: str) -> str:
    """An SVG with a dot for each (M, ratio)."""
    ratios = [0.9, 1.1, *(ratio for _, ratio in points)]
    low, high = math.floor(10 * min(ratios)), math.ceil(10 * max(ratios))

    def x(m: int) -> float:
        return round(MARGIN + (WIDTH - 2 * MARGIN) * math.log2(m) / LARGEST_POWER, 1)

    def y(ratio: float) -> float:
        return round(HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * (10 * ratio - low) / (high - low), 1)

    def text(left: float, top: float, words: object) -> str:
        return f'<text x="{left}" y="{top}" text-anchor="middle">{escape(str(words))}</text>'

    shapes = [f"<title>{escape(title)}</title>", f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    shapes.append(text(WIDTH / 2, MARGIN / 2, title))
    for tenths in range(low, high + 1):
        level, colour = y(tenths / 10), "black" if tenths == 10 else "lightgray"
        shapes.append(f'<path d="M{MARGIN} {level}H{WIDTH - MARGIN}" stroke="{colour}"/>')
        shapes.append(text(MARGIN / 2, level + 4, f"{tenths / 10:.1f}x"))
    shapes += [
        text(x(1 << power), HEIGHT - MARGIN / 2, 1 << power) for power in range(0, LARGEST_POWER + 1, 2)
    ]
    shapes += [f'<circle cx="{x(m)}" cy="{y(ratio)}" r="4" fill="steelblue"/>' for m, ratio in points]
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" {font}>'
    return "\n".join([head, *shapes, "</svg>\n"])
