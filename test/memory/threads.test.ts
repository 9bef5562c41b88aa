/** Scalar code whose threads exchange values, with no barrier of its own. */
import { expect, test } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { blockBarriers, kernel, series } from "./kernels.ts";

const target = "sm_90a";

test("a tree reduction", () => {
  const source = kernel(
    "%in: memref<128xi32>, %out: memref<1xi32>",
    `%s = tile.alloc : !tile.shared<128xi32>
    tile.copy %in to %s
    tile.per_thread (%t) {
      scf.for %level = %c0 to %c7 step %c1 {
        %half = arith.shrui %c64, %level : index
        %active = arith.cmpi ult, %t, %half : index
        scf.if %active {
          %partner = arith.addi %t, %half : index
          %a = tile.get %s[%t] : i32
          %b = tile.get %s[%partner] : i32
          %sum = arith.addi %a, %b : i32
          tile.set %sum to %s[%t]
        }
      }
    }
    tile.copy %s[0] to %out`,
  );
  expect(checkKernel(source, { target, args: { in: series(128) } }).tensors.out.toArray()).toEqual([8256]);
});

test("nested branches with results, whose two sides need different numbers of barriers", () => {
  const source = kernel(
    "%x: memref<2x128xi32>, %out: memref<128xi32>, %p: i1",
    `tile.per_thread (%t) {
      %low = arith.cmpi ult, %t, %c40 : index
      %mirror = arith.subi %c39, %t : index
      %next = arith.addi %t, %c1 : index
      %kept = scf.if %low -> i32 {
        %first = memref.load %x[%c0, %mirror] : memref<2x128xi32>
        %second = scf.if %p -> i32 {
          memref.store %first, %x[%c0, %t] : memref<2x128xi32>
          %again = tile.get %x[0, %next] : i32
          scf.yield %again : i32
        } else {
          scf.yield %first : i32
        }
        tile.set %second to %x[0, %t]
        scf.yield %first : i32
      } else {
        %neighbour = tile.get %x[1, %next] : i32
        tile.set %neighbour to %x[1, %t]
        scf.yield %neighbour : i32
      }
      tile.set %kept to %out[%t]
    }`,
  );
  const { tensors } = checkKernel(source, { target, args: { x: series(256), p: 1 }, moreArgs: [{ p: 0 }] });
  expect(tensors.out.toArray()).toEqual(series(128, (t) => (t < 40 ? 40 - t : t < 127 ? 130 + t : 0)));
  expect(tensors.x.toArray().slice(0, 41)).toEqual([...series(39, (t) => 39 - t), 41, 41]);
});

test("threads that keep to their own elements need no barrier", () => {
  const source = kernel(
    "%x: memref<?xi32>, %n: index",
    `%s = tile.alloc : !tile.shared<512xi32>
    tile.per_thread (%t) {
      %own = arith.muli %t, %c4 : index
      scf.for %i = %t to %n step %c128 {
        %value = tile.get %x[%i] : i32
        scf.for %j = %c0 to %c4 step %c1 {
          %at = arith.addi %own, %j : index
          tile.set %value to %s[%at]
        }
        %last = arith.addi %own, %c3 : index
        %back = tile.get %s[%last] : i32
        tile.atomic_add %back to %x[%i]
      }
    }`,
  );
  const { tensors, ptx } = checkKernel(source, { target, args: { x: series(300), n: 300 } });
  expect(tensors.x.toArray()).toEqual(series(300, (i) => 2 * i + 2));
  expect(blockBarriers(ptx)).toEqual([]);
});
