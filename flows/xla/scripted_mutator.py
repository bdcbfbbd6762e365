"""Stands in for a model, so that the example runs with no key: a prompt in, three edits out.

One edit is wrong, one changes nothing that matters, and one is a real idea. rtlevolve is not
told which is which.
"""

import re
import sys

EDITS = [
    (
        "Drop the softmax's division",
        "It saves a pass over the result.",
        r"stablehlo\.divide (%\d+#\d+), %\d+",
        r"stablehlo.maximum \1, \1",
    ),
    (
        "Swap the operands of the gate's product",
        "Multiplication commutes.",
        r"stablehlo\.multiply (%\d+), (%\d+)(?= : tensor<512x128xf32>)",
        r"stablehlo.multiply \2, \1",
    ),
    (
        "Fix the softmax's peak at zero",
        "Queries and keys are normalised, so no score exceeds 5.7 and exp cannot overflow.",
        r"stablehlo\.reduce\(.*applies stablehlo\.maximum.* -> (tensor<.*>)",
        r"stablehlo.constant dense<0.0> : \1",
    ),
]


def main():
    source = sys.stdin.read().partition("\n// EVOLVE-BLOCK-START")[2].partition("// EVOLVE")[0]
    for title, why, pattern, replacement in EDITS:
        for line in source.splitlines():
            if re.search(pattern, line):
                print(f"EDIT: {title}\nWHY: {why}\n<<<<<<< SEARCH\n{line}\n=======")
                print(f"{re.sub(pattern, replacement, line)}\n>>>>>>> REPLACE\n")
                break


if __name__ == "__main__":
    main()
