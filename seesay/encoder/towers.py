"""SigLIP's two towers, arranged for speed: each loads alone, and the text tower takes embedded tokens."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay.runtime.attention import attend, in_thirds
from seesay.runtime.int8 import Int8Linear

Weights = Mapping[str, Tensor]
_NORM_EPSILON = 1e-6


def _linear_from(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return layer


def _linear(weights: Weights, *names: str) -> nn.Linear:
    """The named layers side by side, as one."""
    weight, bias = (torch.cat([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
    return _linear_from(weight, bias)


def _norm(weights: Weights, name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(len(weights[f"{name}.weight"]), _NORM_EPSILON)
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer


def _norm_then_linear(norm: nn.LayerNorm, linear: nn.Linear, int8: bool) -> nn.Module:
    if not int8:
        return nn.Sequential(norm, linear)
    # The norm's bias is the same for every token, so it need not take up any of the 8 bits.
    shifted = _linear_from(linear.weight, linear.bias + linear.weight @ norm.bias)
    nn.init.zeros_(norm.bias)
    return nn.Sequential(norm, Int8Linear(shifted))


class FeedForward(nn.Module):
    def __init__(self, weights: Weights, name: str, norm: str, int8: bool) -> None:
        super().__init__()
        up, down = _linear(weights, f"{name}.mlp.fc1"), _linear(weights, f"{name}.mlp.fc2")
        self.up = _norm_then_linear(_norm(weights, f"{name}.{norm}"), up, int8)
        self.down = Int8Linear(down) if int8 else down

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.down(functional.gelu(self.up(tokens), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, weights: Weights, name: str, heads: int, int8: bool) -> None:
        super().__init__()
        self.heads = heads
        project = _linear(weights, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        mix = _linear(weights, f"{name}.self_attn.out_proj")
        self.project = _norm_then_linear(_norm(weights, f"{name}.layer_norm1"), project, int8)
        self.mix = Int8Linear(mix) if int8 else mix
        self.feed_forward = FeedForward(weights, name, "layer_norm2", int8)

    def forward(self, tokens: Tensor, last_only: bool = False) -> Tensor:
        """(batch, tokens, width) to the same, or to (batch, 1, width) for the last token."""
        queries, keys, values = in_thirds(self.project(tokens))
        if last_only:
            queries, tokens = queries[:, -1:], tokens[:, -1:]
        return self.feed_forward(tokens + self.mix(attend(queries, keys, values, self.heads)))


def _blocks(weights: Weights, heads: int, int8: bool) -> list[Block]:
    depth = sum(name.endswith("layer_norm1.weight") for name in weights)
    return [Block(weights, f"encoder.layers.{layer}", heads, int8) for layer in range(depth)]


class VisionTower(nn.Module):
    def __init__(self, weights: Weights, heads: int, int8: bool = False) -> None:
        super().__init__()
        kernel = weights["embeddings.patch_embedding.weight"]
        self.patch = kernel.shape[-1]
        self.embed = _linear_from(kernel.permute(0, 2, 3, 1).flatten(1), weights["embeddings.patch_embedding.bias"])
        self.positions = nn.Parameter(weights["embeddings.position_embedding.weight"])
        self.blocks = nn.Sequential(*_blocks(weights, heads, int8))
        self.norm = _norm(weights, "post_layernorm")

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, side, side, 3) uint8 to (batch, patches, width), row by row."""
        grid = pixels.shape[1] // self.patch
        patches = pixels.reshape(-1, grid, self.patch, grid, self.patch * 3).transpose(2, 3)
        patches = patches.reshape(-1, grid * grid, self.patch**2 * 3).float() / 127.5 - 1
        return self.norm(self.blocks(self.embed(patches) + self.positions))


class TextTower(nn.Module):
    def __init__(self, weights: Weights, heads: int, int8: bool = False) -> None:
        super().__init__()
        self.positions = nn.Parameter(weights["embeddings.position_embedding.weight"])
        *blocks, self.last_block = _blocks(weights, heads, int8)
        self.blocks = nn.Sequential(*blocks)
        self.norm = _norm(weights, "final_layer_norm")
        self.head = _linear(weights, "head")

    def forward(self, embedded: Tensor) -> Tensor:
        """(batch, 64, width) to unit vectors. The padding cannot be dropped: the model computes in it."""
        last = self.last_block(self.blocks(embedded + self.positions), last_only=True)
        return functional.normalize(self.head(self.norm(last[:, 0])).float(), dim=-1)


class PoolingHead(nn.Module):
    """The vision tower's own head, made to pool each box as well as the whole photo."""

    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        to_query, to_key, to_value = weights["head.attention.in_proj_weight"].chunk(3)
        query_bias, _, value_bias = weights["head.attention.in_proj_bias"].chunk(3)
        query = (to_query @ weights["head.probe"].flatten() + query_bias).view(heads, -1)
        # There is one fixed query, so it folds into the keys' projection; their bias cancels in the softmax.
        probes = torch.einsum("hd,hdw->hw", query, to_key.view(*query.shape, -1)) / query.shape[1] ** 0.5
        self.probes = nn.Parameter(probes)
        self.to_value = _linear_from(to_value.clone(), value_bias.clone())
        self.mix = _linear(weights, "head.attention.out_proj")
        self.feed_forward = FeedForward(weights, "head", "layernorm", int8=False)

    def forward(self, tokens: Tensor, box_means: Tensor) -> Tensor:
        """Tokens (batch, patches, width) and each box's mean token, to (batch, 1 + boxes, width)."""
        attended = (self.probes @ tokens.transpose(1, 2)).softmax(-1) @ tokens
        by_head = self.to_value.weight.unflatten(0, (len(self.probes), -1)).transpose(1, 2)
        whole = (attended.transpose(0, 1) @ by_head).transpose(0, 1).flatten(1) + self.to_value.bias
        return self.feed_forward(self.mix(torch.cat([whole[:, None], self.to_value(box_means)], 1)))
