"""Where an undefined name comes from, in the project or a standard library, if there is just one answer."""

from __future__ import annotations

import builtins
import posixpath
import re
import sys
import sysconfig
import warnings
from collections.abc import Collection, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from ruchat.code.catalog import in_tests
from ruchat.code.grammar import member_after
from ruchat.code.index import CodeIndex
from ruchat.code.languages import family_of
from ruchat.code.references import is_exported
from ruchat.code.words import identifiers
from ruchat.core.repository import is_test_path
from ruchat.core.symbols import Symbol

if TYPE_CHECKING:
    from tree_sitter import Node


class ImportSource(NamedTuple):
    module: str
    name: str = ""  # empty for the module itself
    is_standard: bool = True


def _by_name(table: dict[str, str]) -> dict[str, ImportSource]:
    return {name: ImportSource(module, name) for module, names in table.items() for name in names.split()}


_PYTHON_NAMES = _by_name(
    {
        "abc": "ABC ABCMeta abstractmethod",
        "argparse": "ArgumentParser",
        "bisect": "bisect_left bisect_right insort",
        "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
        "collections.abc": "Awaitable Callable Collection Generator Hashable Iterable "
        "Iterator Mapping Sequence",
        "concurrent.futures": "ProcessPoolExecutor ThreadPoolExecutor as_completed",
        "contextlib": "ExitStack asynccontextmanager contextmanager redirect_stdout suppress",
        "copy": "deepcopy",
        "dataclasses": "asdict astuple dataclass field",
        "datetime": "date datetime timedelta timezone",
        "decimal": "Decimal InvalidOperation ROUND_DOWN ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP",
        "enum": "Enum IntEnum StrEnum auto",
        "fractions": "Fraction",
        "functools": "cached_property cmp_to_key lru_cache partial reduce singledispatch "
        "total_ordering wraps",
        "heapq": "heapify heappop heappush nlargest nsmallest",
        "io": "BytesIO StringIO",
        "itertools": "accumulate chain combinations groupby islice pairwise permutations "
        "takewhile zip_longest",
        "json": "JSONDecodeError",
        "math": "ceil floor gcd hypot isclose isnan sqrt",
        "operator": "attrgetter itemgetter",
        "pathlib": "Path PurePath PurePosixPath",
        "tempfile": "NamedTemporaryFile TemporaryDirectory",
        "textwrap": "dedent",
        "types": "SimpleNamespace",
        "typing": "Annotated Any ClassVar Dict Final Generic List Literal NamedTuple "
        "NoReturn Optional Protocol "
        "Set TYPE_CHECKING Tuple Type TypeVar TypedDict Union overload",
        "unittest.mock": "MagicMock Mock",
        "urllib.parse": "parse_qs quote_plus unquote urlencode urljoin urlparse urlsplit",
        "uuid": "UUID uuid4",
        "zoneinfo": "ZoneInfo",
    }
)
_ACTS_ON_IMPORT = ("antigravity", "this", "idlelib", "turtledemo")

_NODE_MODULES = {
    "assert": "deepEqual deepStrictEqual equal match notEqual ok rejects strictEqual throws",
    "child_process": "exec execFile execFileSync execSync fork spawn spawnSync",
    "fs": "appendFileSync createReadStream createWriteStream existsSync mkdirSync "
    "mkdtempSync promises readFile "
    "readFileSync readdirSync renameSync rmSync statSync unlinkSync writeFile writeFileSync",
    "http": "createServer get request",
    "https": "createServer get request",
    "crypto": "createHash createHmac randomBytes randomInt timingSafeEqual",
    "os": "EOL cpus homedir hostname platform tmpdir",
    "path": "basename dirname extname isAbsolute join normalize parse posix relative resolve sep",
    "querystring": "escape parse stringify",
    "readline": "createInterface",
    "url": "fileURLToPath pathToFileURL",
    "util": "format inspect isDeepStrictEqual parseArgs promisify",
    "zlib": "deflateSync gunzipSync gzipSync inflateSync",
}
_NODE_NAMES = _by_name(
    {
        "child_process": "execFileSync execSync spawnSync",
        "crypto": "createHash createHmac randomBytes randomUUID",
        "events": "EventEmitter",
        "fs": "existsSync mkdirSync readFileSync readdirSync statSync writeFileSync",
        "url": "fileURLToPath pathToFileURL",
        "util": "isDeepStrictEqual promisify",
    }
)

_RUST_NAMES = _by_name(
    {
        "std::borrow": "Cow",
        "std::cell": "Cell RefCell",
        "std::cmp": "Reverse",
        "std::collections": "BTreeMap BTreeSet BinaryHeap HashMap HashSet LinkedList VecDeque",
        "std::fmt": "Display Formatter",
        "std::fs": "File OpenOptions",
        "std::io": "BufRead BufReader BufWriter",
        "std::iter": "Peekable",
        "std::marker": "PhantomData",
        "std::num": "ParseFloatError ParseIntError",
        "std::ops": "Deref DerefMut",
        "std::path": "Path PathBuf",
        "std::rc": "Rc",
        "std::str": "FromStr",
        "std::sync": "Arc Mutex RwLock",
        "std::time": "Duration Instant SystemTime",
    }
)
_RUST_MODULES = identifiers("cmp env fmt fs io iter mem ops process thread")

_GO_PACKAGES = """bufio bytes cmp container/heap container/list context crypto/hmac crypto/md5 crypto/sha1
crypto/sha256 database/sql encoding/base64 encoding/binary encoding/csv encoding/hex
encoding/json encoding/xml
errors flag fmt hash/fnv io io/fs iter log log/slog maps math math/big math/bits net
net/http net/http/httptest
net/url os os/exec os/signal path path/filepath reflect regexp runtime slices sort strconv strings sync
sync/atomic testing text/tabwriter time unicode unicode/utf16 unicode/utf8"""
_GO_BY_NAME = {path.rpartition("/")[2]: ImportSource(path) for path in _GO_PACKAGES.split()}

# Defined without any import, so never a reason to import a namesake from the project.
PREDEFINED = {
    "javascript": identifiers(
        "Array Boolean Buffer Date Error Event File Function Headers JSON Map Math Node "
        "Number Object Partial "
        "Promise Proxy Range Record RegExp Request Response Set String Symbol Text URL after afterEach alert "
        "before beforeEach close console describe document event exports expect fetch history isFinite isNaN "
        "it location module name open parseFloat parseInt performance process require setTimeout status "
        "structuredClone test window"
    ),
    "rust": identifiers(
        "Box Clone Default Err From Into Iterator None Ok Option Result Some String Vec drop"
    ),
}


def source_of(index: CodeIndex, path: str, name: str, uses: Sequence[Node]) -> ImportSource | None:
    family = family_of(path)
    if hasattr(builtins, name) if family == "python" else name in PREDEFINED.get(family, ()):
        return None
    standard = _standard_source(family, name, {member_after(use) for use in uses})
    own = [
        symbol
        for symbol in index.find(name)
        if symbol.name == name
        and family_of(symbol.path) == family
        and (is_test_path(path) or not in_tests(symbol))
        and (family != "go" or posixpath.dirname(symbol.path) == posixpath.dirname(path))
    ]
    if not own:
        return standard
    if standard or len({symbol.path for symbol in own}) > 1 or own[0].path == path or in_tests(own[0]):
        return None
    module = _module_of(index, path, own[0])
    return ImportSource(module, name, is_standard=False) if module else None


def _standard_source(family: str, name: str, members: Collection[str]) -> ImportSource | None:
    """The members are what the code asks of the name; an empty one stands for a use of the name itself."""
    asked = set(members)
    match family:
        case "python":
            return _standard_python_module(name, asked) or _python_name(name, asked - {""})
        case "javascript":
            offered = {*_NODE_MODULES.get(name, "").split(), *([""] if name == "assert" else [])}
            return ImportSource(name) if asked <= offered else _NODE_NAMES.get(name)
        case "rust" if name == "Ordering":
            return ImportSource("std::cmp", name) if asked <= {"", "Less", "Equal", "Greater"} else None
        case "rust":
            return (
                ImportSource("std", name)
                if name in _RUST_MODULES and "" not in asked
                else _RUST_NAMES.get(name)
            )
        case "go" if name == "rand":
            return (
                ImportSource("math/rand")
                if asked <= {"Intn", "Float64", "Shuffle", "Perm", "NewSource", "New"}
                else None
            )
        case "go" if all(member[:1].isupper() for member in asked):
            return _GO_BY_NAME.get(name)
    return None


def _standard_python_module(name: str, asked: set[str]) -> ImportSource | None:
    module = _load(name) if "" not in asked else None
    if module is None:
        return None
    inner = {
        member for member in asked if hasattr(module, "__path__") and _is_submodule(module, name, member)
    }
    if len(inner) > 1 or not all(hasattr(module, member) for member in asked - inner):
        return None
    return ImportSource(".".join([name, *inner]))


def _is_submodule(module: object, name: str, member: str) -> bool:
    return member not in getattr(module, "__all__", ()) and find_spec(f"{name}.{member}") is not None


def _python_name(name: str, asked: set[str]) -> ImportSource | None:
    source = _PYTHON_NAMES.get(name)
    if source is None or not asked:
        return source
    value = getattr(_load(source.module), name, None)
    return source if all(hasattr(value, member) for member in asked) else None


def _load(name: str) -> object | None:
    """A module of ruchat's own standard library, and never a namesake from the project."""
    top = name.partition(".")[0]
    if top not in sys.stdlib_module_names or top in _ACTS_ON_IMPORT or top.startswith("_"):
        return None
    spec = find_spec(top)
    if not spec or not (spec.origin or "").startswith(("built-in", "frozen", sysconfig.get_path("stdlib"))):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return import_module(name)
    except ImportError:
        return None


def _module_of(index: CodeIndex, path: str, symbol: Symbol) -> str | None:
    family = family_of(path)
    if family == "rust":
        return _rust_module(index, path, symbol)
    if family == "go" or _leads_to(index, symbol.path, path):
        return None
    if family == "python":
        return _python_module(index, path, symbol.path)
    is_available = is_exported(symbol.path, index.text(symbol.path), symbol.name)
    return javascript_module(index, path, symbol.path) if is_available else None


def _leads_to(index: CodeIndex, start: str, goal: str) -> bool:
    reached = [start]
    for path in reached:
        reached += sorted(set(index.resolver.imported_files(path)).difference(reached))
    return goal in reached


def _python_module(index: CodeIndex, path: str, target: str) -> str | None:
    module = target.removesuffix(".py").removesuffix("/__init__")
    local = [b for b in index.resolver.imports(path) if index.resolver.module_file(path, b.module)]
    top = posixpath.dirname(target)
    while top and f"{top}/__init__.py" in index.paths:
        top = posixpath.dirname(top)
    in_package = f"{posixpath.dirname(path)}/__init__.py" in index.paths and (
        posixpath.commonpath([path, target]) != top and path.startswith(top)
    )
    if any(binding.module.startswith(".") for binding in local) and in_package:
        steps = posixpath.relpath(f"/{module}", f"/{posixpath.dirname(path)}").split("/")
        spelt = "." * (steps.count("..") + 1) + ".".join(step for step in steps if step.strip("."))
    elif same := [b.module for b in local if index.resolver.module_file(path, b.module) == target]:
        spelt = same[0].replace("/", ".")
    else:
        is_rooted = any(binding.module.startswith(f"{top}/") for binding in local)
        is_on_path = not is_rooted and (
            top in ("src", posixpath.dirname(path)) or top != posixpath.dirname(target)
        )
        spelt = (module.removeprefix(f"{top}/") if is_on_path else module).replace("/", ".")
    return spelt if re.fullmatch(r"[\w.]+", spelt) and not re.search(r"\b\d", spelt) else None


def javascript_module(index: CodeIndex, path: str, target: str) -> str:
    relative = [binding.module for binding in index.resolver.imports(path) if binding.module.startswith(".")]
    if same := [module for module in relative if index.resolver.module_file(path, module) == target]:
        return same[0]
    stem, extension = posixpath.splitext(posixpath.relpath(f"/{target}", f"/{posixpath.dirname(path)}"))
    endings = [posixpath.splitext(module)[1] for module in relative]
    if "ts" in extension:
        extension = next((ending for ending in endings if ending in (".js", ".ts")), "")
    elif endings and not any(endings) and extension in (".js", ".jsx"):
        extension = ""
    return ("" if stem.startswith("../") else "./") + stem + extension


def _rust_module(index: CodeIndex, path: str, symbol: Symbol) -> str | None:
    crate, source, inner = f"/{symbol.path}".rpartition("/src/")
    is_public = re.search(r"^pub\b", index.source(symbol), re.MULTILINE) or inner in ("lib.rs", "main.rs")
    if not source or not is_public or inner.startswith("bin/") or not f"/{path}".startswith(f"{crate}/"):
        return None
    steps = [step for step in inner.removesuffix(".rs").split("/") if step not in ("lib", "main", "mod")]
    own = f"/{path}".removeprefix(f"{crate}/")
    has_library = f"{crate}/src/lib.rs"[1:] in index.paths
    if own.startswith("src/") and not (has_library and own.startswith(("src/main.rs", "src/bin/"))):
        return "::".join(["crate", *steps])
    package = re.search(r'^name\s*=\s*"(.+)"', index.text(f"{crate}/Cargo.toml"[1:]), re.MULTILINE)
    return "::".join([package[1].replace("-", "_"), *steps]) if package and inner != "main.rs" else None
