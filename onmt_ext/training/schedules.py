"""How the learning rate changes over a run."""

from onmt_ext.config.training import OptimizerConfig


def rate_factor(config: OptimizerConfig, step: int, share_done: float, width: int) -> float:
    """What multiplies `learning_rate` at a step, from 1. `width` is the model's hidden size."""
    warmup = config.warmup_steps
    lowerings = max(0, 1 + (step - config.start_decay_steps) // config.decay_steps)
    match config.decay_method:
        case "none":
            return config.learning_rate_decay**lowerings
        case "plateau":  # which follows validation
            return 1.0
        case "linear":
            return min(step / warmup, 1 - share_done)
        case "rsqrt":
            return max(step, warmup) ** -0.5
        case "noam" | "noamwd":  # Vaswani et al., equation 3
            factor = width**-0.5 * min(step**-0.5, step * warmup**-1.5)
            is_stepped = config.decay_method == "noamwd"
            return factor * config.learning_rate_decay**lowerings if is_stepped else factor
