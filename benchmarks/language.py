"""How well questions are understood: python benchmarks/language.py QUESTIONS_FOLDER

The folder holds ScanRefer, Nr3D, Sr3D, VSI-Bench, ScanQA, OpenEQA and SQA3D rows in their published formats.
The grammar is tuned on the even rows of each; `--show` prints those alone, so the odd rows stay unseen.
"""

import argparse
import csv
import json
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ground3d_ros.language.lexicon import singular
from ground3d_ros.language.notation import notation
from ground3d_ros.language.parser import load, parse
from ground3d_ros.language.plan import Intent, NotUnderstoodError, Plan

HELD_OUT = Path(__file__).with_name("held_out_questions.txt")


class Case(NamedTuple):
    question: str
    is_right: Callable[[Plan], bool]
    wanted: str = ""


def matches(plan: Plan, wanted: str) -> bool:
    """Whether the plan is the one written. `{cup}` stands for any list of kinds that has "cup" in it."""
    pattern = re.sub(r"\\\{(.*?)\\\}", r"\\{([^}]*,)?\1(,[^}]*)?\\}", re.escape(wanted))
    return re.fullmatch(pattern, notation(plan)) is not None


def planned(question: str, wanted: str) -> Case:
    return Case(question, lambda plan: matches(plan, wanted), wanted)


def labelled(path: Path) -> list[Case]:
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line and not line.startswith("#")]
    return [planned(*line.split(" => ")) for line in lines]


def _singular(name: str) -> str:
    return " ".join(map(singular, name.split()))


def described(question: str, name: str, exact: bool) -> Case | None:
    """Right if the target's noun ends in the class name, or is its end: "office chair" and "chair" agree.

    With `exact` the two must be the same but for number and spaces.
    """
    name = name.replace("_", " ")
    if name not in question.lower():
        return None

    def is_right(plan: Plan) -> bool:
        if plan.intent is not Intent.FIND or len(plan.targets) != 1 or not plan.targets[0].noun:
            return False
        found, wanted = (_singular(noun).replace(" ", "") for noun in (plan.targets[0].noun, name))
        return found == wanted if exact else found.endswith(wanted) or wanted.endswith(found)

    return Case(question, is_right, name)


def measured(row: dict[str, Any]) -> Case | None:
    """The plan of a VSI-Bench question, from the slots of its template."""
    question = row["problem"]
    templates = {
        "object_counting": (r"How many (.+)\(s\)", "count {0}*"),
        "object_size_estimation": (r"\) of the (.+), measured", "measure longest {0} unit=cm"),
        "object_abs_distance": (r"between the (.+) and the (.+) \(", "measure gap {0} ; {1} unit=m"),
        "object_rel_distance": (r"objects \((.+)\) is the closest to the (.+)\?", "choose {0} #gap+({1})"),
    }
    if row["original_question_type"] not in templates:
        return None
    pattern, plan = templates[row["original_question_type"]]
    slots = re.search(pattern, question)
    assert slots, question
    lists = [[_number_marked(name) for name in slot.split(", ")] for slot in slots.groups()]
    return planned(question, plan.format(*(" ; ".join(names) for names in lists)).replace("**", "*"))


def _number_marked(name: str) -> str:
    *first, last = name.split()
    return " ".join([*first, singular(last)]) + "*" * (singular(last) != last)


def sets(folder: Path) -> Iterator[tuple[str, list[Case | None]]]:
    def rows(name: str, pattern: str) -> Any:
        path = next((folder / name).glob(pattern))
        return (
            list(csv.DictReader(path.read_text().splitlines()))
            if path.suffix == ".csv"
            else json.loads(path.read_text())
        )

    for name, pattern, words, label in (
        ("scanrefer", "*.json", "description", "object_name"),
        ("nr3d", "*.csv", "utterance", "instance_type"),
        ("sr3d", "*.csv", "utterance", "instance_type"),
    ):
        for measure, exact in (("noun", False), ("exact name", True)):
            yield f"{name} {measure}", [described(row[words], row[label], exact) for row in rows(name, pattern)]
    vsi = rows("vsibench", "*.json")
    yield "vsibench plan", [measured(row) for row in vsi]
    yield "vsibench others taken", [None if measured(row) else Case(row["problem"], bool) for row in vsi]
    for name in ("scanqa", "openeqa"):
        yield f"{name} taken", [Case(row["question"], bool) for row in rows(name, "*.json")]
    yield "sqa3d taken", [Case(row["question"], bool) for row in rows("sqa3d", "*questions*.json")["questions"]]


def score(cases: list[Case], show: bool, times_ms: list[float]) -> str:
    right = whole = refused = 0
    for case in cases:
        began = time.process_time()
        try:
            plan = parse(case.question)
        except NotUnderstoodError as error:
            refused += 1
            verdict, reading = "refused", str(error).split('". ')[0]
        else:
            is_right = case.is_right(plan)
            right += is_right
            whole += is_right and not plan.unchecked
            verdict, reading = "ok" if is_right else "wrong", notation(plan)
        times_ms.append(1000 * (time.process_time() - began))
        if show:
            print(f"{verdict}\t{case.wanted}\t{case.question!r}\t{reading}")
    shares = (f"{100 * count / len(cases):5.1f}%" for count in (right, whole, refused))
    return "{} of {:3}, with nothing unchecked {}, refused {}".format(next(shares), len(cases), *shares)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--show", default="", help="print the tuning rows of the sets whose name starts so")
    options.add_argument("--tuning-only", action="store_true", help="leave the unseen rows and paraphrases unscored")
    arguments = options.parse_args()
    load()
    times_ms: list[float] = []
    for name, cases in sets(arguments.folder):
        show = bool(arguments.show) and name.startswith(arguments.show)
        print(f"{name:22} tuning", score([case for case in cases[0::2] if case], show, times_ms))
        if not arguments.tuning_only:
            print(f"{name:22} unseen", score([case for case in cases[1::2] if case], False, times_ms))
    if not arguments.tuning_only:
        print(f"{'paraphrases plan':22} unseen", score(labelled(HELD_OUT), False, times_ms))
    percentiles = statistics.quantiles(times_ms, n=100)
    print(f"CPU ms a question: median {percentiles[49]:.1f}, 99th percentile {percentiles[98]:.1f}")


if __name__ == "__main__":
    main()
