"""Every word that the views show. A name in braces is filled in by the view.

The views read these through `language.words`, so each text needs its line in
``locale/zh/words.toml``.
"""

from typing import TYPE_CHECKING, NamedTuple

from accaudit.steps.step import Kind
from accaudit.targets.target import Evidence

if TYPE_CHECKING:
    from accaudit.evidence.confirmation import Outcome
    from accaudit.repair.cases import Action


class Section(NamedTuple):
    """A place in the book."""

    notebook: str
    anchor: str
    title: str


class KindWords(NamedTuple):
    meaning: str
    limit: str  # the title of its panel in the chart
    section: Section


OTHER_OPERATORS = Section("10-before-and-after", "other-operators", "Add, multiply and softmax")
KINDS: dict[Kind, KindWords] = {
    "accumulator": KindWords(
        "a final sum can leave its register",
        "The final sum",
        Section("04-crossing-the-limit", "circle", "Wraparound is a circle"),
    ),
    "intermediate": KindWords(
        "a value on the way to the sum can leave its register",
        "A value on the way to the sum",
        Section("06-steps-in-between", "two-paths", "Three paths to one sum"),
    ),
    "pair-saturation": KindWords(
        "two products can overflow 16 bits together",
        "Two products, added together",
        Section("09-sixteen-bits", "condition", "Which pairs are safe"),
    ),
    "bias-clipped": KindWords(
        "a bias sits at the limit of its type",
        "A bias at the limit of its type",
        Section("10-before-and-after", "fading", "The bias of a fading channel"),
    ),
    "requantization": KindWords(
        "rescaling the sum can overflow",
        "A rescale that fails",
        Section("10-before-and-after", "requantization", "The shift before the multiply"),
    ),
    "unsupported": KindWords(
        "a kernel refuses or ignores this quantization",
        "Quantization that a kernel does not support",
        OTHER_OPERATORS,
    ),
}
CHAPTER = 'Chapter {number}, "{title}"'
BOOK = "Will the Sum Fit?"

# Shared by all commands
TAG = "en"  # the language, as a page declares it
COMMA, SEMICOLON, SPACE, SENTENCE, LEAD_IN = ", ", "; ", " ", "{clause}.", "{clause}:"
COUNTS = {
    noun: f"{{count:,}} {noun}"
    for noun in (
        "change",
        "channel",
        "finding",
        "layer",
        "model",
        "operator",
        "output",
        "sample",
        "sum",
        "term",
        "other layer",
        "other reason",
    )
}
PLURAL = "{noun}s"
PROGRESS = {
    "check": ["Checking", "operators"],
    "confirm": ["Confirming", "findings"],
    "observe": ["Observing", "samples"],
}
AND_MORE = "{first} and {count:,} more"
NONE = "none"
VERDICTS = {name: name for name in ("safe", "unsafe", "incomplete", "clear", "faults")}
VERDICTS["error"] = "not read"
STANDINGS = {  # of one target, the gravest first
    "changes": "Unsafe, and an output can change",
    "moved": "Faults that moved a layer's outputs",
    "unsafe": "Unsafe, but no finding changes an output",
    "faults": "Faults, but no layer's output moved",
    "incomplete": "Incomplete",
    "cannot run": "Cannot run this model",
    "safe": "Safe",
    "clear": "Clear on these samples",
}
EVIDENCE: dict[Evidence, str] = {
    "measured": "measured",
    "emulated": "emulated",
    "read": "only read",
    "defined": "defined",
}
EVIDENCE_MEANS: dict[Evidence, str] = {
    "measured": "compared with the real runtime",
    "emulated": "compared with the real runtime, on a processor that QEMU emulates",
    "read": "read in source, and never run",
    "defined": "defined by the width that you gave",
}
EVIDENCE_KEY = "The last column says how accaudit's arithmetic model of each target was tested."
EVERY_TARGET = "every target"

# check
FINDINGS_IN = "{findings} in {faulty:,} of {layers}."
FINDINGS_AND_GAPS = "{findings} in {faulty:,} of {layers}; {gaps} unchecked."
GAPS = "{gaps} could not be checked."
GAPS_AND_LAYERS = "{gaps} could not be checked. No finding in {layers}."
NO_SUMS = "The model has no integer sum, so nothing was proved. Is it quantized?"
ALL_FIT = "Every integer sum fits, in {layers}."
NOTHING_TO_OVERFLOW = "No integer sum can overflow, since the chosen targets form none."
WEIGHT_ONLY = "Weights alone are quantized in {layers}, whose float sums are not covered."
ALL_IN_FLOAT = (
    "They run its {layers} in floating point. To check an accumulator of your own, pass --bits N."
)
LEFT_OUT = "Not covered: GPUs, NPUs, other runtimes, floating-point sums{floats}."
FLOATS = " ({operators})"
PER_LAYER = (
    "The proof is per layer, over all its inputs: earlier layers may never produce the worst input."
)
KIND_TITLE = "{kind}: {meaning}"
EXTENT = "On {targets}: {channels} in {layers}."
CHANGES_IN = "Outputs can change in {layers}."
CHANGES_NOWHERE = "No output changes."
EFFECTS = {True: "can change the output", False: "output unchanged"}
AT_OPERATOR = "At operator {index}, {explanation}."
LABELLED = "{label}: {text}"
REMEDY, NEXT, READ, TARGETS, UNCHECKED = "Remedy", "Next", "Read", "Targets", "Unchecked"
STEPS = {
    "confirm": "see it happen on the runtime",
    "fix": "write a repaired copy",
    "witness": "write an input that triggers it",
    "check": "apply the remedy and check again, as this has no witness",
}
AS_ABOVE = "as above."
BRIEF_NEXT = "Read {chapter}. Next, {step}:"
MORE_ELSEWHERE = "--json and --html list every finding."
GAP = "{op} at {sites}: {reason}"
GAP_ON = "{op} at {sites}, on {targets}: {reason}"
OTHER_GAPS = "and {reasons}; see --json"
LEAST_HEADROOM, EVERY_WIDTH = "Least headroom", "Width of every layer"
HEADROOM_COLUMNS = ["index", "operator", "name", "terms", "bits", "register", "spare"]

# check, on sums of open length
OPEN_SUMS = "Sums of open length"
OPEN_ONLY = "Proved only for sums of up to {terms}: the file leaves the length open in {gaps}."
NO_FINDING_IN = "No finding in {layers} of fixed length."
PROMISE = "This rests on your promise that no sum of open length has more than {terms}."
IDLE_PROMISE = "You promised at most {terms}, but no sum has an open length."
UP_TO, ANY_LENGTH, NO_LENGTH = "up to {terms}", "at any length", "at no length"
PROVED, PROVED_ON = "proved {length}", "{length} on {targets}"
OTHER_LIMITS = "and {count:,} more with higher limits; see --json"
ASK_PROMISE = "If no input makes such a sum longer than N terms, pass --max-terms N."
OPEN_COLUMNS = {
    "Proved": "the length up to which no input causes a fault; in attention, a sum over the "
    "sequence has one term for each token"
}
OR_MORE = "{count:,}+"
AT_LENGTH = "with {terms}, {explanation}"

# check --accept
STATES = {"new": "new", "grown": "grown", "accepted": "accepted"}  # the gravest first
MARKED = "{text} ({state})"
TALLY = "{count:,} {name}"
ALL_ACCEPTED = "All of this was accepted."
COMPARED = "Compared with what was accepted: {counts}."
NOT_KNOWN = "The accepted reports have none on this model, so nothing is accepted."
KNOWN_AS = "The accepted report calls this model {names}."
GONE = "Accepted, and no longer found: {count:,}. Save the report again, to fail if they return."
GROWN = "Operator {index} has grown: it {growth}."

# targets
TARGET_TITLES = {
    True: "{name}  (default for {formats})",
    False: "{name}  (on request for {formats})",
}
AND = " and "
PLATFORM = "{runtime}, on {processor}."
TESTED = "Evidence: {evidence} ({meaning})."
SOURCE = "Source: {repository} at {revision}"
OWN_TITLE = "--bits N  (any format)"
OWN = (
    "Your own hardware: a signed N-bit register that wraps, or that saturates and starts from the "
    "bias. A softmax keeps its own 32 bits."
)

# pages
PAGE_TITLE = "accaudit: {title}"
MADE_BY = "Made by accaudit {version}."
SHA = "SHA-256"
SUMMARY_COLUMNS = ["Verdict", "Model", "Result"]
UNSAFE_ON = {True: "An output can change on", False: "Unsafe, with outputs unchanged, on"}
AFTER_LABEL, RUNTIME_ON = " {clause}.", "{runtime}: {processors}"
TARGET_COLUMNS = ["Processor", "Runtime", "Target", "Evidence"]
TARGETS_KEY = "Evidence says how accaudit's arithmetic model of each target was tested."
BY_TARGET = "Verdict for each target"
LACKS_KERNEL = "{runtime}, which also lacks a kernel for some layer"
FINDING_SECTIONS = {
    True: "Findings that can change an output",
    False: "Findings that leave every output unchanged",
}
SHOW = "Show {things}"
DETAILS = "Channels and command"
CHANNELS, HARMLESS_CHANNELS, HARMLESS_TARGETS = (
    "Channels",
    "Harmless in",
    "Harmless on",
)
IN_FLOAT = "Floating-point sums, which are not covered"
WEIGHT_ONLY_MARK, WEIGHTS_COLUMN = "quantized", {"Weights": ""}
ELEMENTWISE = "Operators without a sum, which have no finding"
ALL_LAYERS = "All layers"
SITE_COLUMNS = {"Index": "the operator's place in the file", "Operator": "", "Name": ""}
REASON_COLUMN = {"Reason": ""}
GAP_COLUMNS = REASON_COLUMN | {"Targets": ""}
STATE_COLUMN = {"Status": ""}
LAYER_COLUMNS = {
    "Terms": "how many values one sum adds; if that is open, the length that was checked",
    "Least sum": "the lower bound on the final sum, over all inputs and channels",
    "Greatest sum": "the upper bound",
    "Bits": "the signed width that the sum needs, with only the taps that one output can use",
    "Register": "the narrowest accumulator among the targets, or none in floating point",
    "Spare": "register less bits; below zero, the sum does not fit",
}
CHART = "The limits, layer by layer"
CHART_KEY = {
    "changes": "fails, and can change the output",
    "unsafe": "fails, output unchanged",
    "safe": "fits",
    "proved": "no limit: floating point",
    "incomplete": "unchecked",
}
CHART_CAPTION = (
    "A bar is the bits that a layer needs, and the line the bits that it has. "
    "A dot marks a layer for which there is no width to draw."
)
NEEDS = "needs {needed} bits, has {available}"
NEEDS_MOST = "needs up to {needed} bits, has {available}"
BITS, X_AXIS = "{bits} bits", "operator index"

# observe
THESE_SAMPLES = (
    "This holds for these samples only. Each layer is judged on the input that it has when no "
    "earlier layer goes wrong."
)
OBSERVED_COLUMNS = {
    "Sums": "how many were recomputed",
    "Used": "the bits that they needed",
    "Proved": "the bits that any input can need",
    "Overflowed": "sums that left a register, on the worst target",
    "Saturated": "sums in which two products left 16 bits, on the worst target",
    "Moved": "output codes that differ from the right ones",
    "By": "the largest move",
    "Here": "output codes that this runtime moved; a dash if they could not be counted",
}
OBSERVED_KEY = (
    "Used and proved are bits. Overflowed and saturated count sums on the worst target. Moved "
    "counts output codes, by is the largest move, and here counts those that this runtime moved. "
    "A dash is a count that could not be made."
)
FAULT_COLUMNS = {
    "Kind": "",
    "Targets": "",
    "Sums": "how many the fault hit",
    "Outputs moved": "output codes that differ from the right ones",
    "Largest move": "in codes",
}
FAULTS, NOT_OBSERVED = "Faults", "Not observed"
OBSERVED = "{sums} in {layers}, from {samples}."
OBSERVED_FAULT = "{kind} on {targets}: {sums} in {layers}; {effect}."
NO_FAULT = "No sum overflowed or saturated on any target."
RUN_ON = "{library} on {processor}"
MEASURED_HERE = "Measured here, with {where}: {effect}."
RUN_WITH = "Run with {where}."
UNEXPLAINED = "No fault of the chosen targets explains what moved at {sites}."
MOVED, NOT_MOVED = "{outputs} moved, by up to {largest:,}", "no output moved"
OUTCOMES_TITLE = "The model's outputs"
OUTCOME_COLUMNS = {
    "Target": "",
    "Changed": "samples in which an output differs from the one without faults",
    "Error": "its root mean square, as a share of the right output's",
    "Largest": "the largest move, in the output's own units",
    "New class": "top classes that changed, in the first output",
    "Right": "top classes that equal their labels",
}
OUTCOME_KEY = (
    "Changed counts samples. Error is a root mean square, as a share of the right output's, and "
    "largest is the largest move. New class counts top classes that changed."
)
WITHOUT_FAULTS = "without faults"
UNCHANGED = "The faults change no output of the model on {targets}."
HARM = "On {target} the faults change the model's outputs in {changed:,} of {samples}{classes}."
NEW_CLASSES = ", and {count:,} of {total:,} top classes"
ACCURACY = "That leaves {right:,} right, against {exact:,} without faults."
IN_EVERY_OUTCOME = (
    "The finding at operator {sites} is in the file itself, as a lost bias or a type that is "
    "too narrow. Even the outputs without faults have it, so its harm is not measured."
)
NOT_PREDICTED = "No outputs for {targets}: {reason}."
DAMAGE_TITLE = "Damage on {target}, with one layer's faults at a time"
DAMAGE_COLUMNS = {"Error": "of the model's outputs, estimated from some of the samples"}
USED_TITLE = "The final sum, on these samples"
USED_KEY = {
    "changes": "a fault moved outputs",
    "unsafe": "a fault, no output moved",
    "safe": "no fault",
    "proved": "proved for any input",
}
USED_CAPTION = (
    "A bar is the bits that a layer's sums used, and the line the narrowest accumulator. "
    "A dot marks a layer in which another limit failed."
)

# confirm
OUTCOMES: dict[Outcome, str] = {
    "prediction wrong": "the runtime gives neither what was predicted for it nor for the target. "
    "This is a bug in accaudit: please report it with this output.",
    "reproduced": "the runtime returns the wrong value that was predicted.",
    "output unchanged": "this runtime has the fault, and as predicted its output does not show it.",
    "another path": "this processor or back end takes a path without the fault. "
    "The finding stands for the target that is named.",
    "not run": "there is no witness, or the runtime refuses it.",
}
OUTCOME_NAMES = {name: name for name in OUTCOMES}
WITNESSES, NOTHING_TO_CONFIRM = "Witnesses: {summary}.", "There is no finding to confirm."
TRIALS = "{kind} on {target}, run with {runtime} on {processor}"
TRIAL_COLUMNS = ["index", "channel", "exact", "predicted", "returned", "outcome"]
NOT_RUN = "Not run"

# witness
WITNESS_TITLE = "{kind} at {index} {op} {name}, on {target}"
WITNESS_PLACE = "Channel {channel}, output {at}:"
SUM, OUTPUT, EXACT, PREDICTED = "sum", "output", "exact", "predicted"
WORST_TITLE = "Worst input of {index} {op} {name}, on {target}"
WORST_SUM = "This sum takes {bits} bits. Every sum of the layer lies in [{lo:,}, {hi:,}]."
NO_FINDING = "The layer has no finding, so a board should give the expected output."
OTHER_KINDS = "The final sum fits, but the layer has a finding of another kind: {kinds}."
NO_CHANGE_FOUND = "This input triggers the fault, but none was found that changes the output."
WROTE = "Wrote {path}"

# fix
ACTIONS: dict[Action, str] = {
    "unsigned": "Unsigned codes",
    "wider-arithmetic": "Wider arithmetic",
    "wider-bias": "An int64 bias",
    "wider-weights": "Wider weights",
    "conform": "The quantization that kernels expect",
    "trimmed-bias": "A smaller bias",
    "coarser-weights": "A coarser weight scale",
    "lowest-code": "No lowest code",
    "rescale": "A rescale of its own",
    "coarser-output": "A coarser output scale",
    "float": "Floating point",
}
UNITS = {"output": "the output's step", "sum": "the sum's unit"}
IS_EXACT = "Exact: each output is what a kernel without the fault gave before."
ROUNDED_OTHERWISE = "Not exact: the result is the same, but another kernel rounds it."
SLOWER = {
    False: "The new types can take slower kernels; --keep-speed shrinks the weights instead.",
    True: "Where weights could not shrink, the new types can take slower kernels.",
}
NEW_OPERATORS = "On TFLite Micro, add the new operators to the model's op resolver."
MORE_CHANGES = "--json lists every change."
ALL_EXACT, NONE_EXACT = "{changes}, all exact.", "{changes}, none exact."
SOME_EXACT = "{changes}, {exact:,} exact."
FINDINGS_LEFT = "Of {findings}, {left:,} left."
NEW_FILE = "The new file: {headline}"
ACTION_IN = "{action}, in {operators}"
TIMES, OR = "{factor} times {unit}", " or "
NOT_EXACT = (
    "Not exact: for any input, a result moves by at most {bounds} before it is rounded{weights}."
)
WEIGHT_MOVES = ", and a weight by at most {factor} times its old step"
LEFT = "Left: {kind} in {operators}, since {reason}."
