"""From the damage so far to the life that is left."""

from strainforge_host.chain.totals import Totals


def sound_seconds(totals: Totals, seconds: float) -> float:
    """Without the time under a fault, which would pass for time without damage."""
    return seconds * (1 - totals.faulty / totals.readings) if totals.readings else 0.0


def life_left(totals: Totals, seconds: float) -> float | None:
    """Seconds until Miner's sum reaches 1 at its mean rate so far; None if there is no rate."""
    damage, sound = totals.damage, sound_seconds(totals, seconds)
    if damage >= 1:
        return 0.0
    return (1 - damage) / damage * sound if damage > 0 and sound > 0 else None
