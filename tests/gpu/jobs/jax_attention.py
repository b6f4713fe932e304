"""JAX's cuDNN attention with masks, lengths, a bias and dropout. Its plans pass through their JSON form."""

import jax
import jax.numpy as jnp
from jax._src.cudnn.fused_attention_stablehlo import dot_product_attention

query = jax.random.normal(jax.random.key(0), (2, 128, 4, 64), jnp.bfloat16)
lengths = jnp.array([100, 128], jnp.int32)


def differentiate(attend, **options):
    def loss(q):
        return attend(q, q, q, **options).astype(jnp.float32).sum()

    gradient = jax.jit(jax.grad(loss))
    for _ in range(2):
        jax.block_until_ready(gradient(query))


for options in (
    {"is_causal": True},
    {"query_seq_lengths": lengths, "key_value_seq_lengths": lengths},
    {"bias": jnp.ones((2, 4, 128, 128), jnp.bfloat16)},
    {"is_causal": True, "local_window_size": (16, 0)},
):
    differentiate(jax.nn.dot_product_attention, implementation="cudnn", **options)
differentiate(dot_product_attention, dropout_rate=0.1)
