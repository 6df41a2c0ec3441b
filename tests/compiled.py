"""Reading XLA's compiled program for a study."""

import math
import re

_FREE = ("parameter", "get-tuple-element", "bitcast", "opt-barrier", "call", "constant")
_IN_PLACE = ("scatter", "dynamic-update-slice")


def passes_over_tables(text, rows, runs):
    """The operations of one step that write an array with `rows` rows, a prime, for every run."""
    computations = dict(re.findall(r"^(?:ENTRY )?(%\S+) \(.*?\{\n(.*?)^\}", text, re.M | re.S))
    fused = set(re.findall(r"calls=(%[^\s,]+)", text))
    pending = [name for name, body in computations.items() if _is_step(body) and name not in fused]
    assert pending
    found = []
    for body in map(computations.get, pending):
        called = re.findall(r"(?:body=|to_apply=|_computations?=\{?)((?:%[^\s,}]+(?:, )?)+)", body)
        pending += {name for names in called for name in re.findall(r"%[^\s,]+", names)} - {
            *pending
        }
        for line in body.splitlines():
            if match := re.search(r"= \w+\[([\d,]+)\]\S* ([\w-]+)\(", line):
                size, operation = math.prod(map(int, match[1].split(","))), match[2]
                if operation == "fusion":
                    inner = computations[re.search(r"calls=(%[^\s,]+)", line)[1]]
                    operation = next((op for op in _IN_PLACE if f" {op}(" in inner), operation)
                if size % (rows * runs) == 0 and operation not in _FREE + _IN_PLACE:
                    found.append(line.strip()[:120])
    return found


def _is_step(body):
    """Work that XLA has moved out of the loop keeps its label, but sits beside the loop."""
    loops = [line for line in body.splitlines() if " while(" in line]
    labelled = any("/one_step/" in line and " fusion(" in line for line in body.splitlines())
    return labelled and all("/one_step/" in line for line in loops)
