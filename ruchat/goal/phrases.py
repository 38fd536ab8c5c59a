"""The English phrases that stand in for the Intent question, where that is not asked or not answered."""

import re
from collections.abc import Sequence

from ruchat.code.catalog import Catalog
from ruchat.code.words import identifiers, words
from ruchat.core.intent import Intent, Kind, Rename
from ruchat.core.symbols import Symbol
from ruchat.core.text import regex
from ruchat.goal.facts import ERROR, KINDS, PASTED, Goal, Mention, homonyms
from ruchat.goal.files import NEGATED
from ruchat.goal.permissions import Permissions
from ruchat.goal.signatures import spelt_parameters

_CHECKS = r"(?:tests?|specs?|suite|checks?|ci|pytest|build|lint(?:er)?|mypy|clippy|tsc)"
CHECK_WORDS = (
    "cargo npm go pytest run get again suite spec check ci build compile error green red everything "
    "something whatever broke find problem issue repo project missing unimplemented stubs todos"
    " functions methods"
)
REQUEST_VERB = regex(
    r"(?i)(?:^|(?<=[.,;:] )|(?<=please ))(?:add|create|write|change|update|implement|finish|fill|give)\b"
    r"(?!\(| (?:returns|raises|gives|fails|should|is|does)\b)"
)
_DISTRESS = regex(r"(?i)\b(?:fix|broke|pass|green|fail|work|implement|fill in|finish)")
_FAILING = regex(
    rf"(?i)\b(?:failing|broken|red|failed)\s+(?:\w+\s+)?{_CHECKS}\b"
    rf"|\b{_CHECKS}\b\W*(?:\S+\s+){{0,3}}?(?:fail\w*|pass(?:es|ing)?|green|red|broken?|errors?|succeeds?)\b"
    rf"|\b(?:fix|repair|unbreak)\s+(?:(?:the|all|my|our|these|those|unit|this)\s+)*(?:{_CHECKS}|failures?)\b"
    rf"|\bpass\s+(?:\w+\s+){{0,2}}{_CHECKS}\b|\bcompil(?:e|er|ation)\s+(?:errors?|fail)"
    r"|(?:n'?t|\bnot|\bno longer|\bfails? to|\b(?:make|get) (?:\w+ ){1,2}?(?:to )?)\s*(?:compil|build)"
)
_CONDITION = regex(
    r"(?i)\b(?:keep(?:ing)?|without|make sure|ensure|ensuring|don't|do not|ignore|ignoring|leave)\b[^.;,\n]*"
    rf"|\b{_CHECKS} (?:must|should) (?:still|keep|stay|continue|remain)[^.;\n]*|\b{_CHECKS} still pass"
)
_AN_ERROR = regex(
    r"(?i)\b(?:fix|resolve|debug|getting|get|got|see)\s+(?:\w+\s+){0,3}?\w*(?:errors?|exception|crash|panic)\b"
    r"(?! (?:messages?|handling|codes?|text))|Traceback \(most recent|\b(?:fails|crashes|dies) with\b"
)
_TESTS = regex(
    r"(?i)\b(?:add|write|create|update|change|rewrite|extend|adjust|improve|refactor|correct|remove|delete|port)\s+"
    r"(?:(?!so\b|to\b|that\b|until\b|for\b|make\b|pass\b)\S+\s+){0,3}?`?(?:tests?\b|test_|specs?\b|assertions?\b)"
    r"|\btests?\w*`? (?:itself )?(?:is|are) (?:wrong|outdated|out of date|incorrect)|\bcover\b.*\btests?\b"
)
_A_BUG = regex(r"(?i)\b(?:fix\w*|bugs?|broken|wrong\w*|repair|crash\w*|instead of|expected|but it)\b")
_A_WISH = regex(r"(?i)\b(?:should|must|ought|make|returns?|raises?|handle|accept|ignore|implement|support)\b")
_DOCS = regex(
    r"(?i)\A\W*(?:please )?(?:document|reformat|format)\b|\b(?:doc ?strings?|jsdoc|javadoc)\b"
    r"|\b(?:add|write|update|improve|fix|correct)(?: \S+){0,3} (?:comments?|docs|documentation|typos?)\b"
)
_TIDYING = regex(
    r"(?i)\W*(please )?(rename|refactor|restructure|reformat|move|tidy|simplify|extract|split)\b"
)

_SAME_RESULTS = regex(
    r"(?i)\b(?:faster|speed up|optimi[sz]e|readable|cleaner|clearer|simpler|variable names?|naming"
    r"|annotations?|type hints?|lint\w*|typos?)\b"
)

_NAME = r"[^\W\d]\w*"
_DEFINE = regex(
    r"(?i)(?<!\w)(?:add|implement|create|write|define|introduce|provide|(?:needs?|want) an?"
    r"|extract(?: [^.]* into)?|give \S+|\ufffc (?:with|containing)|(?:should|must) (?:have|offer|expose))"
    r"(?: (?!to\b|for\b|in\b|of\b|that\b|using\b|with\b|from\b|calls?\b|calling)[\w-]+){0,5}:?"
    r"""(?: `?[\w.:]+(?:\([^)]*\))?`?(?:,|,? and)(?: an?)?)* [`'"]?$"""
)
_KEYWORDS = ("pub", "export", "async", "static", "const")
_NO_DEFINITION = (
    "param|arg|option|flag|field|key|attribute|variable|column|setting|check|call|import|test|module"
)
_PARAMETER = r"(?:par[aá]m\w*|arg(?:ument\w*)?s?|kwargs?)\b(?! (?:check|valid|pars|handl|count|doc))"
_WORD = r"(?: (?!(?:when|if|for|that|to|of|on|in|from|so|with|where|because|command-line|cli)\b)\S+)"
_RESHAPE = regex(
    r"(?i)\b(?:add|remove|drop|delete|reorder|swap|rename|introduce|replace|give|needs?|takes?|accept)"
    rf"{_WORD}{{0,5}} {_PARAMETER}"
    rf"|\b(?:change|update|new){_WORD}{{0,3}} (?:signatures?(?! \w+ion)|return type)\b"
    rf"|\b(?:change|swap|make)(?: \S+){{0,5}} {_PARAMETER}(?: \S+){{0,3}} (?:order|optional|required|keyword)"
    rf"|\b(?:into|becomes?|make (?:it|that|this)) (?:an?|the|its)(?: \w+)? {_PARAMETER}"
    r"|\b(?:make \S+|change \S+ to|let \S+|should|must)(?: also| now)? (?:take (?:an?|`)|accept an optional)"
    r"(?! (?:\S+ ){0,4}into account| (?:while|bit|little|minute|look)\b)"
)

_KIND = rf"(?:(?:the|const|{KINDS}) )*"
_PAIR = regex(
    rf"(?i){_KIND}(?P<old>{_NAME}(?:(?:\.|::|#){_NAME})*)(?: (?:{KINDS}))?"
    rf"(?: \(?(?:defined )?(?:in|of|on|from) {_KIND}(?P<place>[\w./-]*\w)(?: class| module| struct)?\)?)?"
    r" (?:to|as|into|->|=>|\u2192|(?:should|must) be (?:called|named|renamed(?: to)?))"
    rf" (?:(?P<home>{_NAME})(?:\.|::|#))?(?P<new>{_NAME})(?: in (?P<file>[\w./-]+\.\w+))?"
)
_RENAME = regex(r"(?i)\b(?:rename|change the name of)\b:?|(?=\bbe (?:called|named|renamed)\b)")
_FOLLOWING_UP = (
    r"(?:updat\w+|fix|adjust|keep|make sure|all|any|every\w*|its|the\w*|call\w*|use\w*|tests?|thanks?)\b"
)
# A number, a file, a negation before the rename (%), or a further order.
_MORE = regex(
    rf"\d|\b(?:file|package|crate|not|n't|never) +%|(?<!no )\b(?:alias|deprecat|compatib)"
    rf"|\b(?:and|then|also) (?! *%|also|then|{_FOLLOWING_UP}(?! it))"
    r"|\b(?:add|change|make(?! sure)|return|raise|remove|delete|move|handle|should|must|bugs?|wrong)s?\b"
    r"|\b(?:actually|instead|rather|but|except|only|crash\w*)\b"
)
_A_NAME = regex(r"(?i)\b(?:renam\w+|(?:the|its|that|old|new|bad|better|\w+ing) name|be called|call it)\b")
_BEYOND_A_NAME = regex(
    r"(?i)\b(?:\d+|add|make|return|raise|move|handle|alias|deprecat\w*|compatib\w*|except|only|also|variable"
    r"|field|key|column|file|don't|do not|(?<!old name )should(?! be called))s?\b"
)
_MOST_WORDS_BESIDE_A_RENAME = 16


def by_phrases(catalog: Catalog, goal: Goal, named: Sequence[Symbol], absent: Sequence[Mention]) -> Intent:
    """`named` are the definitions that it names, and `absent` the names that the code lacks."""
    request = _CONDITION.sub("", goal.text)
    content = words(REQUEST_VERB.sub("", goal.prose))
    is_vague = not goal.files and _DISTRESS.search(request) and content <= words(CHECK_WORDS)
    intent = Intent(
        about_checks=bool(is_vague or _FAILING.search(request)),
        about_an_error=bool(_AN_ERROR.search(request)),
        about_tests=bool(_TESTS.search(request)),
    )
    functions = [each.name for each in named if each.kind in ("function", "method")]
    if renames := _renames(catalog, goal, named, absent):
        return intent.read_as("rename", renames=renames)
    if wanted := [each.name for each in goal.mentions if _is_request(each)]:
        return intent.read_as("add", new_names=wanted)
    is_a_report = _A_BUG.search(goal.text)
    parameters = [each.name for each in absent if _is_a_parameter(each) and not is_a_report]
    if functions and (parameters or asks_for_new_signature(goal.text)):
        return intent.read_as("signature", subjects=[_reshaped(catalog, goal, named)], new_names=parameters)
    declared = [each.name for each in absent if _is_declared(each, "" if functions else goal.text)]
    if declared and not (functions and is_a_report):
        return intent.read_as("add", new_names=declared)
    is_a_pair = len(named) == len(absent) == 1 and "." not in absent[0].name and not is_a_report
    if is_a_pair and _A_NAME.search(goal.prose) and not _BEYOND_A_NAME.search(goal.prose):
        return intent.read_as("rename", renames=[Rename(named[0].name, absent[0].name, named[0].path)])
    return intent.read_as(_kind(goal, intent, named))


def _kind(goal: Goal, intent: Intent, named: Sequence[Symbol]) -> Kind:
    said, own = Permissions(goal.text), PASTED.sub("", goal.prose)
    shows_a_fault = intent.about_an_error or {each.lower() for each in _A_BUG.findall(own)} - {"fix"}
    kinds: dict[Kind, object] = {
        "checks": intent.about_checks,
        "docs": said.is_cosmetic and _DOCS.search(own),
        "refactor": _TIDYING.match(own) or (_SAME_RESULTS.search(own) and not shows_a_fault),
        "fix": intent.about_an_error or _A_BUG.search(own) or (ERROR.search(goal.text) and goal.locations),
        "tests": intent.about_tests,
        "remove": any(said.removes(each.name) for each in named) or any(map(said.removes_path, goal.files)),
        "extend": _A_WISH.search(own),
    }
    return next((kind for kind, is_said in kinds.items() if is_said), "unknown")


def asks_for_new_signature(text: str) -> bool:
    return _RESHAPE.search(" ".join(NEGATED.sub("", text).split())) is not None


def _reshaped(catalog: Catalog, goal: Goal, named: Sequence[Symbol]) -> str:
    """The function that follows the word for a parameter, else the last one before that word."""
    functions = [each for each in (*named, *homonyms(catalog, goal)) if each.kind in ("function", "method")]
    by_name = {each.short_name: each.name for each in reversed(functions)}
    found = re.search(rf"(?i)\b(?:{_PARAMETER}|signature|return type|take)", goal.text)
    before, after = (goal.text[: found.start()], goal.text[found.end() :]) if found else ("", goal.text)
    following = re.match(r"(?: \S+){0,2}? (?:to|of|from|on)(?: the)? \W?(?:\w+\.)?(\w+)", after)
    nearest = [*(following.groups() if following else ()), *re.findall(r"\w+", before)[::-1]]
    certain = {each.short_name for each in named}
    first = next((name for name in nearest if name in by_name and (name in certain or len(name) > 5)), "")
    return by_name.get(first, functions[0].name)


def _is_a_parameter(mention: Mention) -> bool:
    is_labelled = re.match(rf"(?i)\W* {_PARAMETER}", mention.after)
    return bool(is_labelled or re.search(rf"(?i)\b{_PARAMETER}(?: called| named)? \W?$", mention.before))


def _is_declared(mention: Mention, text: str) -> bool:
    """Called a function, or written in the text with its parameters, as nobody writes a call."""
    is_labelled = re.search(r"(?i)\b(?:f[ou]n[ck]\w*|m[e\u00e9]th?od[eo]?|helper) \W?$", mention.before)
    is_labelled = is_labelled or re.match(r"(?:\(\))?\W? (?:function|method|helper)\b", mention.after)
    return bool(is_labelled) or spelt_parameters(text, mention.name.rpartition(".")[2]) is not None


def _is_request(mention: Mention) -> bool:
    name, before, after = mention.name, mention.before, mention.after
    if not _DEFINE.search(before) or name.startswith("test_") or name.isupper() or name in _KEYWORDS:
        return False
    if re.match(rf"(?:\([^)]*\))?[`'\"]? (?:{_NO_DEFINITION})|\s*=", after):
        return False
    if re.search(rf"\b(?:{_NO_DEFINITION})(?:eter|ument|word)?s?(?: called| named)? [`'\"]?$", before):
        return False
    if ERROR.match(name) and not re.search("class|exception|custom|new", f"{before} {after[:12]}"):
        return False
    if mention.marked or re.search(r"\b(called|named) ['\"]?$", before):
        return True
    is_description = re.match(rf"['\"]? (?!that|which|to|in|on|for|and|with|(?:{KINDS}))\w", after)
    is_labelled = re.match(rf"['\"]? (?:{KINDS})", after) or re.search(
        rf"(?:{KINDS}|mplement) ['\"]?$", before
    )
    is_word = re.fullmatch(
        rf"{KINDS}|new|public|private|static|small|simple|utility|missing|async|pure", name
    )
    return bool(is_labelled) and not is_description and not is_word


def _renames(
    catalog: Catalog, goal: Goal, named: Sequence[Symbol], absent: Sequence[Mention]
) -> list[Rename]:
    """Only where they are all that is asked. With no verb, it takes an arrow to a new name."""
    if len(goal.text) > 2000:
        return []
    bare = re.sub(r"[`\"]|\(\)|(?<!\w)'|'(?!\w)", "", goal.text)
    plain = " ".join(_RENAME.sub(" ", bare).split())
    new = {each.name for each in absent}

    def is_meant(pair: re.Match[str]) -> bool:
        is_arrow = pair["new"] in new and re.search("[>\u2192]", pair[0])
        return bool((_RENAME.search(bare) or is_arrow) and catalog.find(re.split(r"\W", pair["old"])[-1]))

    rest = _PAIR.sub(lambda pair: " % " if is_meant(pair) else pair[0], plain)
    others = identifiers(rest) & (new | {each.short_name for each in named if each.kind != "class"})
    is_code = any(re.search(r"_|[a-z][A-Z]", name) for name in others)
    if is_code or _MORE.search(rest.lower()) or len(words(rest)) > _MOST_WORDS_BESIDE_A_RENAME:
        return []
    return [
        Rename(re.sub("::|#", ".", p["old"]), p["new"], p["place"] or p["file"] or "", p["home"] or "")
        for p in _PAIR.finditer(plain)
        if is_meant(p)
    ]
