/** Interfaces that plugins implement for one registry, so that loading a plugin changes no other compiler. */

import type { Registry } from "./registry.ts";

export interface Implementation {
  readonly of: RegistryInterface<unknown>;
  readonly model: unknown;
}

export class RegistryInterface<Model> {
  /** For a plugin's `implementations`. */
  implement(model: Model): Implementation {
    return { of: this, model };
  }

  /** Those of later plugins come first. */
  modelsIn(registry: Registry): Model[] {
    return registry.implementations
      .flatMap(({ of, model }) => (of === this ? [model as Model] : []))
      .reverse();
  }
}
