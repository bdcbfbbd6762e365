"""Lowers blocked attention, with its pre- and post-processing, from JAX to StableHLO text.

python lower.py > attention.mlir

The sizes that vary are left as names, such as ${TOKENS}, which evaluate.py fills in.
"""

import re

import jax
import jax.numpy as jnp

WIDTH, BLOCK = 32, 128
# Numbers that occur nowhere else in the text, so that names can take their place.
BLOCKS, HEADS = 1009, 1013
TOKENS = BLOCKS * BLOCK
NAMES = {TOKENS: "TOKENS", BLOCKS: "BLOCKS", HEADS: "HEADS", HEADS * WIDTH: "FEATURES"}


def split_heads(x):
    return x.reshape(TOKENS, HEADS, WIDTH).transpose(1, 0, 2)


def rms_norm(x):
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def attention(q, k, v, gate):
    q = rms_norm(split_heads(q)) * WIDTH**-0.5
    k = rms_norm(split_heads(k))
    v = split_heads(v)

    def attend_to_block(state, start):
        """One step of the online softmax: what was summed so far is rescaled to the new peak."""
        peak, total, weighted = state
        keys, values = (jax.lax.dynamic_slice_in_dim(x, start, BLOCK, axis=1) for x in (k, v))
        scores = jnp.einsum("hqd,hkd->hqk", q, keys)
        new_peak = jnp.maximum(peak, scores.max(axis=-1, keepdims=True))
        weights = jnp.exp(scores - new_peak)
        rescale = jnp.exp(peak - new_peak)
        total = total * rescale + weights.sum(axis=-1, keepdims=True)
        weighted = weighted * rescale + jnp.einsum("hqk,hkd->hqd", weights, values)
        return (new_peak, total, weighted), None

    column = jnp.zeros((HEADS, TOKENS, 1))
    empty = (column - jnp.inf, column, jnp.zeros_like(q))
    (_, total, weighted), _ = jax.lax.scan(attend_to_block, empty, jnp.arange(0, TOKENS, BLOCK))
    merged = (weighted / total).transpose(1, 0, 2).reshape(TOKENS, HEADS * WIDTH)
    return merged * jax.nn.sigmoid(gate)


def main():
    operand = jax.ShapeDtypeStruct((TOKENS, HEADS * WIDTH), jnp.float32)
    text = jax.jit(attention).lower(*[operand] * 4).as_text().rstrip()
    for size, name in NAMES.items():
        text = re.sub(rf"(?<!\d){size}(?!\d)", f"${{{name}}}", text)
    lines = text.splitlines()
    # The module's first two lines hold main's signature, which callers depend on.
    marked = [*lines[:2], "// EVOLVE-BLOCK-START", *lines[2:-1], "// EVOLVE-BLOCK-END", lines[-1]]
    print("\n".join(marked))


if __name__ == "__main__":
    main()
