"""Words the one-sentence conclusion of a leaderboard or an evaluation, which claims no more than the evidence shows."""

from collections.abc import Mapping, Sequence

from benchmarks.reports import figures
from benchmarks.scoring.results import Results, Row
from fullbench.util.text import format_count


def top_scorers(results: Results) -> list[Row]:
    """Returns the ranked rows that have the highest score. There are several if they share it."""
    scores = [(row, row.headline.score) for row in results.ranked if row.headline]
    highest = max((score for _, score in scores), default=0)
    return [row for row, score in scores if score == highest]


def leaderboard_conclusion(results: Results, labels: Mapping[str, str]) -> str:
    """Returns a sentence that says who leads a leaderboard, and how surely. `labels` names the rows by id."""
    if not results.ranked:
        return "No entrant is ranked."
    leader = results.ranked[0]
    assert leader.headline
    name = labels[leader.id]
    score = figures.score_with_interval(leader.headline, _describe_tasks(results))
    if len(results.ranked) == 1:
        return f"{name}, the only ranked entrant, scores {score}."
    if len(top_scorers(results)) > 1:
        return _shared_lead(results, labels)
    ranked = "ranked " if _has_unranked_agents(results) else ""
    if not leader.tied_with:
        return f"{name} leads with {score}, clear of every other {ranked}entrant."

    rivals = [row for row in results.ranked if row.id in leader.tied_with]
    if all(row.headline.upper >= leader.headline.lower for row in rivals if row.headline):
        reason = "their intervals overlap"
    else:
        reason = "among this many entrants, the gap could be chance"
    rival_names = _name_or_count([labels[row.id] for row in rivals], "others")
    return f"{name} has the highest {ranked}score, {score}, but is tied with {rival_names}: {reason}."


def evaluation_conclusion(results: Results, rivals: Sequence[Row], is_finished: bool) -> str:
    """Returns a sentence that says which of an evaluation's setups works best.

    The sentence is based on the head-to-head comparisons, which can show a lead even when the scores' intervals
    overlap. `rivals` are the setups that the first is not clearly ahead of.
    """
    if not results.ranked:
        return "No setup has enough graded attempts to be compared." if is_finished else "No setup can be compared yet."
    leader, *others = results.ranked
    assert leader.headline
    score = figures.score_with_interval(leader.headline, format_count(results.all_tasks, "task"))
    has_unranked = _has_unranked_agents(results)
    if not others:
        remark = ", the only setup that can be compared," if has_unranked else ""
        return f"{leader.name}{remark} scores {score}."

    among = " of those that can be compared" if has_unranked else ""
    if not rivals:
        return f"{leader.name} works best{among}: it scores {score}, and task by task it is ahead of all the rest."
    shares_score = any(row.headline and row.headline.score == leader.headline.score for row in rivals)
    lead = f"{leader.name} {'shares' if shares_score else 'has'} the highest score{among}, {score}"
    rival_names = _name_or_count([row.name for row in rivals], "others")
    return f"{lead}, but against {rival_names} the comparison is unresolved{_cheapest_clause([leader, *rivals])}."


def _shared_lead(results: Results, labels: Mapping[str, str]) -> str:
    leaders = top_scorers(results)
    headline = results.ranked[0].headline
    assert headline
    if all(row.headline == headline for row in leaders):
        score = figures.score_with_interval(headline, _describe_tasks(results))
    else:
        score = f"{figures.percent(headline.score)} on {_describe_tasks(results)}"
    names = _name_or_count([labels[row.id] for row in leaders], "entrants")
    ranked = "ranked " if _has_unranked_agents(results) else ""
    also_tied = {other for row in leaders for other in row.tied_with} - {row.id for row in leaders}
    ending = f", and are tied with {format_count(len(also_tied), 'other')}" if also_tied else ""
    return f"{names} share the highest {ranked}score, {score}{ending}."


def _describe_tasks(results: Results) -> str:
    if results.fresh_since:
        return format_count(results.headline_tasks, "fresh task")
    return f"{format_count(results.headline_tasks, 'task')} that may have been seen in training"


def _has_unranked_agents(results: Results) -> bool:
    return any(row.unranked not in (None, "control") for row in results.rows)


def _name_or_count(names: Sequence[str], plural: str) -> str:
    """Returns one or two names joined with "and". For three or more names it returns a count, such as "3 others"."""
    return " and ".join(names) if len(names) < 3 else f"{len(names)} {plural}"


def _cheapest_clause(rows: Sequence[Row]) -> str:
    """Returns a clause that names the row with the lowest cost for each passed attempt, or an empty string.

    The string is empty unless all prices are known and the next cheapest row costs over 10% more.
    """
    costs = sorted((row.microdollars_per_solve, row.name) for row in rows if row.microdollars_per_solve is not None)
    if len(costs) < 2 or any(row.cost_unavailable == "price_unknown" for row in rows):
        return ""
    (lowest, name), (second_lowest, _) = costs[:2]
    return f"; of these, {name} cost least for each solve" if lowest * 1.1 < second_lowest else ""
