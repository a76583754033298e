"""Patches made the slow, plain way, with TransformerLens's hooks and none of our block code."""

import torch


def site(name):
    """Return a component's hook point, and its index in the activations there."""
    layer, part = name.removeprefix("L").split(".")
    if part == "MLP":
        return f"blocks.{layer}.hook_mlp_out", slice(None)
    return f"blocks.{layer}.attn.hook_z", int(part.removeprefix("H"))


def partners(target, source):
    """Return the target's patched positions and their partners in the source, by the rule in the docs."""
    shortest = min(len(target), len(source))
    shared = 0
    while shared < shortest - 1 and target[shared] == source[shared]:
        shared += 1
    in_target = list(range(shared))
    in_source = list(range(shared))
    for from_end in range(1, shortest - shared + 1):
        in_target.append(len(target) - from_end)
        in_source.append(len(source) - from_end)
    return in_target, in_source


@torch.no_grad()
def patched_rewards(bridge, target, source, groups, at_readout=False):
    """Return the target's reward with each group patched from the source, by one whole pass for each."""
    _, cache = bridge.run_with_cache(
        torch.tensor([source]), names_filter=lambda name: "hook_z" in name or "mlp_out" in name
    )
    in_target, in_source = ([-1], [-1]) if at_readout else partners(target, source)

    def swap(name):
        point, index = site(name)

        def hook(value, hook):
            value = value.clone()
            value[0, in_target, index] = cache[point][0, in_source, index]
            return value

        return point, hook

    ids = torch.tensor([target])
    return [bridge.run_with_hooks(ids, fwd_hooks=[swap(name) for name in group]).item() for group in groups]


def estimates(bridge, target, source, names):
    """Return each component's gradient times the change that its patch would make."""
    _, on_source = bridge.run_with_cache(torch.tensor([source]))
    in_target, in_source = partners(target, source)
    on_target = {}

    def keep(point):
        return point, lambda value, hook: on_target.setdefault(point, value)

    points = sorted({site(name)[0] for name in names})
    reward = bridge.run_with_hooks(torch.tensor([target]), fwd_hooks=[keep(point) for point in points])
    gradients = torch.autograd.grad(reward.sum(), list(on_target.values()))
    gradient_at = dict(zip(on_target, gradients, strict=True))

    found = []
    for name in names:
        point, index = site(name)
        change = on_source[point][0, in_source, index] - on_target[point][0, in_target, index]
        found.append((gradient_at[point][0, in_target, index] * change).sum().item())
    return found
