"""Damage to sequences and to trees."""


def spliced(rng, items, pieces):
    """Return a list of the items with a few edits, or now and then so many that it is noise."""
    items = list(items)
    for _ in range(rng.choice((1, 1, 1, 1, 2, 3, 40))):
        at, other = rng.randint(0, len(items)), rng.randint(0, len(items))
        new = rng.choice(([], [rng.choice(pieces)], items[other : other + rng.randint(1, 4)]))
        items[at : at + rng.choice((0, 1, 1, len(new)))] = new
    return items


def grafted(rng, tree, pieces):
    """Return a copy of nested lists and dicts with one node dropped, repeated or replaced."""
    if not isinstance(tree, list | dict) or not tree or rng.random() < 0.1:
        return [tree] if rng.random() < 0.2 else rng.choice(pieces)
    tree = tree.copy()
    key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    change = rng.random()
    if change < 0.1:
        del tree[key]
    elif change < 0.2 and isinstance(tree, list):
        tree.append(tree[key])
    elif change < 0.2:
        tree[rng.choice(("extra", "__metadata__", ""))] = tree[key]
    else:
        tree[key] = grafted(rng, tree[key], pieces)
    return tree
