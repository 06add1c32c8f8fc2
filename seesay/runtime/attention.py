"""Self-attention that exports to the CPU runtime's fused operator."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Attention over (batch, tokens, width) tensors."""
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            (queries, keys, values),
            {"num_heads": heads},
            dtype=queries.dtype,
            shape=queries.shape,
            version=1,
        )
    by_head = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    return functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)


def in_thirds(tokens: Tensor) -> list[Tensor]:
    """Slices, because `split` exports as a sequence that is copied twice."""
    width = tokens.shape[-1] // 3
    return [tokens[..., n * width : (n + 1) * width] for n in range(3)]


class AttentionLayer(nn.Module):
    """A small pre-norm transformer layer over (batch, tokens, width)."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = in_thirds(self.project(tokens))
        tokens = tokens + self.mix(attend(queries, keys, values, self.heads))
        return tokens + self.feed_forward(tokens)
