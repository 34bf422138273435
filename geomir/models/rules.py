"""Common sense as soft constraints: ``area up within zipcode``, for more area is no cheaper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from geomir import ragged
from geomir.bags import Bags, covariates
from geomir.errors import UsageError, listing

_RULE = re.compile(r"(.+?)\s+(up|down)(?:\s+within\s+(.+))?", re.IGNORECASE)


class Rule(NamedTuple):
    column: str
    sign: int
    within: tuple[str, ...]


def parse(text: str) -> list[Rule]:
    rules = []
    for part in filter(None, (own.strip() for own in re.split("[;,]", text))):
        if not (match := _RULE.fullmatch(part)):
            raise UsageError(
                f"The rule {part!r} is not of the form COLUMN up|down [within COLUMN and ...]. "
                'Write rules like --set "rules=area up within zipcode; age down".'
            )
        within = re.split(r"\s+and\s+", match[3], flags=re.IGNORECASE) if match[3] else ()
        rules.append(Rule(match[1], 1 if match[2].lower() == "up" else -1, tuple(within)))
    return rules


@dataclass(frozen=True, eq=False)
class Peers:
    """Bags in groups, and the rules that compare the bags of a group with each other."""

    rules: Sequence[Rule]
    wanted: np.ndarray
    """``(bag, rule)``. Of two bags, the one with more of this should not score lower."""
    group: np.ndarray

    @classmethod
    def of(cls, bags: Bags, text: str) -> list["Peers"]:
        """Gather the rules that have the same groups, since one pair of bags serves them all."""
        every, found = parse(text), []
        for within in dict.fromkeys(own.within for own in every):
            rules = [own for own in every if own.within == within]
            wanted = np.column_stack([own.sign * _numbers(bags, own.column) for own in rules])
            keys = pd.DataFrame({name: _key(bags, name) for name in within}, range(len(bags)))
            # A bag whose group is not known has no peers.
            wanted[(keys == "").any(axis=1).to_numpy(bool)] = np.nan
            group = keys.assign(**{"": 0}).groupby([*keys, ""]).ngroup().to_numpy()
            found.append(cls(rules, wanted, group))
        return found

    @classmethod
    def apart(cls, each: Sequence["Peers"], chosen: Sequence[np.ndarray]) -> "Peers":
        """Join some bags of each of several sets, so that no bag has a peer in another set."""
        pairs = list(zip(each, chosen, strict=True))
        groups = [own.group[some] * len(each) + n for n, (own, some) in enumerate(pairs)]
        wanted = np.concatenate([own.wanted[some] for own, some in pairs])
        return cls(each[0].rules, wanted, np.concatenate(groups))

    def require_pairs(self) -> None:
        varies = pd.DataFrame(self.wanted).groupby(self.group).nunique().max() > 1
        for rule in (own for own, has in zip(self.rules, varies, strict=True) if not has):
            among = f" that share their {listing(rule.within)}" * bool(rule.within)
            raise UsageError(
                f"No two bags{among} differ in {rule.column}, so its rule compares nothing. "
                "Change the rule, or leave it out."
            )

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = np.bincount(self.group)
        return np.argsort(self.group, kind="stable"), ragged.starts_of(sizes), sizes

    def draw(self, bags: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Give a peer for each bag, and for each rule 1 if the bag should lead, -1 or else 0."""
        group, (order, starts, sizes) = self.group[bags], self._groups
        peers = order[starts[group] + rng.integers(sizes[group])]
        return peers, np.nan_to_num(np.sign(self.wanted[bags] - self.wanted[peers]))


def _column(bags: Bags, typed: str, others: dict[str, np.ndarray]) -> pd.Series:
    known = others | ({} if bags.covariates is None else dict(bags.covariates.items()))
    for name, column in reversed(known.items()):
        if str(name).casefold() == typed.casefold():
            return pd.Series(column).reset_index(drop=True)
    raise UsageError(
        f"A rule names {typed}, which is no covariate of these bags. It may name "
        f"{listing(known, 30) or 'none'}. Add a column with geomir bag --covariates."
    )


def _numbers(bags: Bags, typed: str) -> np.ndarray:
    if covariates.kind_of(column := _column(bags, typed, {})) != "number":
        raise UsageError(f"{typed} is not a number, so it cannot go up or down in a rule.")
    return column.to_numpy(float)


def _key(bags: Bags, typed: str) -> pd.Series:
    return covariates.levels(_column(bags, typed, {"place": bags.places, "year": bags.years}))
