"""The tables of wingman.py, from each pilot's scores by case."""

from statistics import fmean

from narcp_ros.core.fleet import FLEET
from narcp_ros.tasks.flight.scenarios import SCENARIOS
from narcp_ros.tasks.station.scenarios import STATIONS

HEADS = {
    "wingman": "`wingman`",
    "seed1": "its second seed",
    "discrete": "`wingman`, discrete",
    "fast": "`fast`",
    "classical": "`classical`",
    "tuned": "`tuned`",
    "leading": "PD with acceleration",
    "hold": "`hold`",
    "random": "`random`",
}
NOISES = {
    "noisy positions": "0.5 m at 5 Hz, positions only",
    "noisy odometry": "0.5 m at 5 Hz, with velocities",
}


def tables(scores):
    def table(rows, pilots, against=None, form="{general:.1f} / {precise:.1f}"):
        """Each row is the mean of some cases. `against` adds wingman's lead over that pilot."""
        pilots = [name for name in pilots.split() if name in scores]
        heads = [HEADS[name] for name in pilots] + [f"lead over {HEADS.get(against)}"] * bool(
            against
        )
        lines = [["", *heads], ["---"] * (len(heads) + 1)]
        for label, cases in rows.items():
            means = {name: _mean(scores[name], cases) for name in pilots}
            cells = [form.format(**mean) if mean else "" for mean in means.values()]
            if against:
                ours, theirs = means.get("wingman"), means.get(against)
                cells.append(
                    f"{ours['precise'] - theirs['precise']:+.1f}" if ours and theirs else ""
                )
            lines.append([label, *cells])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    fleet = {f"`{name}`": [name] for name in FLEET}
    drawn = sorted({case for each in scores.values() for case in each if case.startswith("drawn")})
    means = {"mean of the five": list(FLEET), f"mean of {len(drawn)} drawn": drawn}
    scenarios = {f"`{name}`": [name] for name in SCENARIOS}
    stations = {
        f"`{name}`, {label}": [name + suffix]
        for label, suffix in (("nominal", ""), ("`guided`", " guided"))
        for name in STATIONS
    }
    settled = {"`straight`": ["straight"], "`circle`": ["circle"], **fleet}
    fed = {"as flown": ["circle"], "without the feed-forward": ["no feed-forward"]}
    return {
        "fleet": table(fleet | means, "wingman seed1 fast classical tuned hold random", "tuned"),
        "scenarios": table(
            scenarios | {label: [case] for case, label in NOISES.items()},
            "wingman seed1 fast classical leading hold random",
            "classical",
        ),
        "stations": table(stations, "wingman seed1 classical leading hold random", "classical"),
        "settled": table(
            settled, "wingman seed1 discrete fast classical tuned", form="{settled_change:.3f}"
        ),
        "feed_forward": table(fed, "wingman seed1 fast classical hold random"),
    }


def _mean(scores, cases):
    if not cases or any(case not in scores for case in cases):
        return None
    names = ("general", "precise", "settled_change")
    return {name: fmean(scores[case][name] for case in cases) for name in names}
