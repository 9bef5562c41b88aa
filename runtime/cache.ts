/**
 * A disk cache of named artifacts, which processes may share without locks.
 *
 * An entry is one file: a digest of its key and contents, then the contents as a frame. It appears by an
 * atomic rename, so a killed writer leaves only a temporary file, and an entry that fails its digest counts
 * as absent. The Python package reads entries too.
 */
import { createHash, randomUUID } from "node:crypto";
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Artifact } from "../pass-manager/index.ts";
import { decodeFrame, encodeFrame } from "./frames.ts";

export interface CacheOptions {
  /** Default: TILE_CACHE_DIR, else `tile-opt` in the user's cache folder. */
  readonly folder?: string;
  /** The least recently used entries go beyond this. Default: TILE_CACHE_BYTES, else 1 GiB. */
  readonly maxBytes?: number;
}

const DIGEST_BYTES = 32;
const OWN_FILE = /^[0-9a-f]{64}\.(entry|[0-9a-f-]{36}\.tmp)$/;
const ABANDONED_AFTER_MS = 10 * 60_000;

function digest(key: string, contents: Uint8Array): Buffer {
  return createHash("sha256").update(key).update(contents).digest();
}

/** The cache only saves time, so a missing entry or a full or read-only disk is no error. */
function unlessFileError<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof Error && "syscall" in error) return undefined;
    throw error;
  }
}

export class ArtifactCache {
  readonly folder: string;
  readonly maxBytes: number;

  constructor(options: CacheOptions = {}) {
    const { TILE_CACHE_DIR, TILE_CACHE_BYTES, XDG_CACHE_HOME } = process.env;
    this.folder =
      options.folder ?? (TILE_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "tile-opt"));
    this.maxBytes = options.maxBytes ?? (Number(TILE_CACHE_BYTES) || 2 ** 30);
  }

  /** `inputs` is JSON data that covers everything on which the artifacts depend. */
  keyOf(inputs: unknown): string {
    return createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
  }

  read(key: string): readonly Artifact[] | undefined {
    const path = join(this.folder, `${key}.entry`);
    const file = unlessFileError(() => readFileSync(path));
    if (!file || !digest(key, file.subarray(DIGEST_BYTES)).equals(file.subarray(0, DIGEST_BYTES)))
      return undefined;
    unlessFileError(() => utimesSync(path, new Date(), new Date()));
    return decodeFrame(file.subarray(DIGEST_BYTES));
  }

  write(key: string, artifacts: readonly Artifact[]): void {
    const contents = encodeFrame(artifacts);
    const temporary = join(this.folder, `${key}.${randomUUID()}.tmp`);
    unlessFileError(() => {
      mkdirSync(this.folder, { recursive: true });
      writeFileSync(temporary, Buffer.concat([digest(key, contents), contents]));
      renameSync(temporary, join(this.folder, `${key}.entry`));
    });
    unlessFileError(() => rmSync(temporary, { force: true }));
    unlessFileError(() => this.#trim());
  }

  #trim(): void {
    const files = readdirSync(this.folder)
      .filter((name) => OWN_FILE.test(name))
      .flatMap((name) => {
        const path = join(this.folder, name);
        const status = statSync(path, { throwIfNoEntry: false });
        return status ? [{ path, bytes: status.size, used: status.mtimeMs }] : [];
      });
    let total = 0;
    for (const { path, bytes, used } of files.sort((a, b) => b.used - a.used)) {
      const abandoned = path.endsWith(".tmp") && used < Date.now() - ABANDONED_AFTER_MS;
      if (!abandoned) total += bytes;
      if (abandoned || total > this.maxBytes) rmSync(path, { force: true });
    }
  }
}
