"""From one model's logits, or several voters', to a class."""

import jax
import jax.numpy as jnp


def by_voter(logits: jax.Array) -> jax.Array:
    """As (voters, batch, classes), in float32. A model that is no ensemble is one voter."""
    return logits.astype(jnp.float32).reshape(-1, *logits.shape[-2:])


def vote(logits: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Classes and log-probabilities from (batch, classes) or (voters, batch, classes) logits.

    The majority decides. The mean softmax breaks ties, and gives the probabilities.
    """
    logits = by_voter(logits)
    log_probs = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=0) - jnp.log(len(logits))
    votes = jax.nn.one_hot(logits.argmax(axis=-1), logits.shape[-1]).sum(axis=0)
    is_top = votes == votes.max(axis=-1, keepdims=True)
    return jnp.where(is_top, log_probs, -jnp.inf).argmax(axis=-1), log_probs
