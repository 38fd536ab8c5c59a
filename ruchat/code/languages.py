"""What each grammar calls things.

A query marks a definition as @function, @class, @variable or @test, with its @name, and where they
apply its @owner and the @callable that holds its body. A @scope only qualifies what is inside it.
Where two patterns find the same name, the earlier wins.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Language:
    name: str
    family: str  # languages of one family can use each other's definitions
    extensions: tuple[str, ...]
    grammar: str  # module:function
    query: str
    wrappers: tuple[str, ...] = ()  # nodes that belong to the one definition they hold
    test_name: str = ""  # marks a test, in a test file
    test_attribute: str = ""  # marks a test, in any file
    constructors: tuple[str, ...] = ()


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(module (expression_statement (assignment left: (identifier) @name)) @variable)
(module (type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @variable)
(module [(import_statement) (import_from_statement) (future_import_statement)] @import)
"""

_JS_FUNCTION = "[(arrow_function) (function_expression) (generator_function)] @callable"
_JS_REQUIRE = """(call_expression function: (identifier) @_require (#eq? @_require "require"))"""
_ECMASCRIPT = f"""
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(class_declaration name: (_) @name) @class
(variable_declarator name: (identifier) @name value: {_JS_FUNCTION}) @function
(variable_declarator name: (identifier) @name value: (class) @callable) @class
(pair key: (property_identifier) @name value: {_JS_FUNCTION}) @function
(assignment_expression left: (member_expression) @_left (#eq? @_left "module.exports")
  right: [(function_expression name: (_) @name) (generator_function name: (_) @name)] @callable) @function
(assignment_expression left: (_) right: (class name: (_) @name) @callable) @class
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name)
  right: {_JS_FUNCTION}) @function
(export_statement "default" @name value: {_JS_FUNCTION}) @function
(call_expression function: (_) @_runner (#match? @_runner "^(test|it)($|[.](only|skip|each|concurrent))")
  arguments: (arguments . [(string) (template_string)] @name {_JS_FUNCTION})) @test
(program (import_statement) @import)
(program (_ (variable_declarator value: [{_JS_REQUIRE} (member_expression object: {_JS_REQUIRE})])) @import)
(program (_ (variable_declarator name: (identifier) @name) @variable))
(program (export_statement (_ (variable_declarator name: (identifier) @name) @variable)))
"""
_JAVASCRIPT = f"{_ECMASCRIPT}(field_definition property: (_) @name value: {_JS_FUNCTION}) @function"
_TYPESCRIPT = f"""{_ECMASCRIPT}
(public_field_definition name: (_) @name value: {_JS_FUNCTION}) @function
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(type_alias_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
"""

_RUST = """
(function_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(struct_item name: (_) @name) @class
(enum_item name: (_) @name) @class
(union_item name: (_) @name) @class
(trait_item name: (_) @name) @class
(type_item name: (_) @name) @class
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable
(impl_item type: (_) @owner) @scope
(mod_item name: (_) @name body: (_)) @scope
(source_file [(use_declaration) (extern_crate_declaration)] @import)
"""

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name) @function
(type_spec name: (_) @name) @class
(type_alias name: (_) @name) @class
(const_spec name: (identifier) @name) @variable
(var_spec name: (identifier) @name) @variable
(import_declaration) @import
"""

_JAVA = """
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(compact_constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(annotation_type_declaration name: (_) @name) @class
(field_declaration (modifiers "static") declarator: (variable_declarator name: (_) @name)) @variable
(import_declaration) @import
"""

_C = """
(function_definition declarator: (_) @name) @function
(preproc_function_def name: (_) @name) @function
(type_definition declarator: (_) @name) @class
(struct_specifier name: (_) @name body: (_)) @class
(union_specifier name: (_) @name body: (_)) @class
(enum_specifier name: (_) @name body: (_)) @class
(preproc_def name: (_) @name value: (_)) @variable
(declaration declarator: (init_declarator declarator: (_) @name)) @variable
(preproc_include) @import
"""

_CPP = f"""
(function_definition declarator: (function_declarator declarator: (identifier) @_macro
  parameters: (parameter_list (_) @name .)) (#match? @_macro "^TEST(_[FP])?$")) @test
{_C}
(class_specifier name: (_) @name body: (_)) @class
(alias_declaration name: (_) @name) @class
"""

_JS = Language(
    "javascript",
    "javascript",
    (".js", ".jsx", ".mjs", ".cjs"),
    "tree_sitter_javascript:language",
    _JAVASCRIPT,
    wrappers=("export_statement", "lexical_declaration", "variable_declaration", "expression_statement"),
    constructors=("constructor",),
)
_TS = replace(
    _JS,
    name="typescript",
    extensions=(".ts", ".mts", ".cts"),
    grammar="tree_sitter_typescript:language_typescript",
    query=_TYPESCRIPT,
)

LANGUAGES = (
    Language(
        "python",
        "python",
        (".py", ".pyi"),
        "tree_sitter_python:language",
        _PYTHON,
        wrappers=("decorated_definition",),
        test_name=r"test|Test",
        constructors=("__init__", "__new__", "__post_init__"),
    ),
    _JS,
    _TS,
    replace(_TS, name="tsx", extensions=(".tsx",), grammar="tree_sitter_typescript:language_tsx"),
    Language(
        "rust",
        "rust",
        (".rs",),
        "tree_sitter_rust:language",
        _RUST,
        test_attribute=r"#\[(\w+::)*(test|rstest|test_case|cfg\(test\))[\](]",
    ),
    Language(
        "go",
        "go",
        (".go",),
        "tree_sitter_go:language",
        _GO,
        wrappers=("type_declaration", "const_declaration", "var_declaration"),
        test_name=r"Test|Benchmark|Example|Fuzz",
    ),
    Language(
        "java",
        "java",
        (".java",),
        "tree_sitter_java:language",
        _JAVA,
        test_name=r"test",
        test_attribute=r"@(\w+\.)*(Parameterized|Repeated)?Test\b",
    ),
    Language("c", "c", (".c",), "tree_sitter_c:language", _C, test_name=r"test"),
    # A .h file may hold either language, and the C++ grammar reads nearly all of C.
    Language(
        "cpp",
        "c",
        (".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"),
        "tree_sitter_cpp:language",
        _CPP,
        wrappers=("template_declaration",),
        test_name=r"test",
    ),
)

_BY_EXTENSION = {extension: language for language in LANGUAGES for extension in language.extensions}


def language_of(path: str) -> Language | None:
    stem, dot, suffix = path.rpartition(".")  # pathlib is ten times slower, and this is asked of every file
    return None if stem.endswith("/") or not stem else _BY_EXTENSION.get(dot + suffix.lower())


def family_of(path: str) -> str:
    language = language_of(path)
    return language.family if language else ""
