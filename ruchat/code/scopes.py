"""Which declaration a plain name means, within one file."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruchat.code.grammar import ancestors, enclosing, is_name, nodes, qualifier, root_of, slot, text_of
from ruchat.code.languages import family_of

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True)
class _Rules:
    """Each is a list of slots, as `grammar.slot` spells them, except for the scopes' node types."""

    scopes: str
    patterns: str  # a name here is bound if the node around it is
    binders: str
    sequential: str = ""  # binders that take effect only after their statement
    labels: str = ""  # look like variables, and are none


_RULES = {
    "python": _Rules(
        scopes="""function_definition lambda class_definition list_comprehension set_comprehension
        dictionary_comprehension generator_expression""",
        patterns="""pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern
        typed_parameter as_pattern_target tuple dotted_name""",
        binders="""assignment.left augmented_assignment.left for_statement.left for_in_clause.left parameters
        named_expression.name lambda_parameters default_parameter.name typed_default_parameter.name
        as_pattern.alias function_definition.name class_definition.name aliased_import.alias splat_pattern
        import_statement.name import_from_statement.name case_pattern""",
        labels="keyword_argument.name keyword_pattern",
    ),
    "javascript": _Rules(
        scopes="""statement_block function_declaration function_expression arrow_function method_definition
        generator_function generator_function_declaration for_statement for_in_statement catch_clause
        function_type method_signature function_signature""",
        patterns="""object_pattern array_pattern rest_pattern pair_pattern.value assignment_pattern.left
        object_assignment_pattern.left required_parameter.pattern optional_parameter.pattern""",
        binders="""variable_declarator.name formal_parameters arrow_function.parameter catch_clause.parameter
        for_in_statement.left function_declaration.name generator_function_declaration.name class.name
        function_expression.name class_declaration.name abstract_class_declaration.name enum_declaration.name
        interface_declaration.name type_alias_declaration.name type_parameter.name import_clause
        namespace_import import_specifier.name import_specifier.alias import_require_clause""",
    ),
    "rust": _Rules(
        scopes="""block function_item function_signature_item closure_expression for_expression match_arm
        if_expression while_expression declaration_list""",
        patterns="""tuple_pattern ref_pattern mut_pattern reference_pattern tuple_struct_pattern or_pattern
        struct_pattern field_pattern.pattern field_pattern.name slice_pattern match_pattern captured_pattern
        scoped_identifier.name""",
        binders="""parameter.pattern closure_parameters match_arm.pattern function_item.name struct_item.name
        enum_item.name trait_item.name type_item.name const_item.name static_item.name mod_item.name
        use_declaration.argument use_list use_as_clause.alias type_parameter.name
        extern_crate_declaration.name""",
        sequential="let_declaration.pattern let_condition.pattern for_expression.pattern",
        labels="enum_variant.name",
    ),
    "go": _Rules(
        scopes="""block function_declaration method_declaration func_literal if_statement for_statement
        expression_switch_statement type_switch_statement expression_case communication_case method_elem
        function_type""",
        patterns="expression_list",
        binders="""parameter_declaration.name variadic_parameter_declaration.name function_declaration.name
        type_spec.name type_alias.name const_spec.name type_switch_statement.alias""",
        sequential="short_var_declaration.left range_clause.left receive_statement.left var_spec.name",
    ),
    "java": _Rules(
        scopes="""block class_body method_declaration constructor_declaration constructor_body for_statement
        lambda_expression enhanced_for_statement catch_clause""",
        patterns="",
        binders="""variable_declarator.name formal_parameter.name catch_formal_parameter.name resource.name
        enhanced_for_statement.name lambda_expression.parameters inferred_parameters""",
    ),
    "c": _Rules(
        scopes="compound_statement function_definition for_statement for_range_loop lambda_expression",
        patterns="""pointer_declarator.declarator array_declarator.declarator init_declarator.declarator
        reference_declarator structured_binding_declarator""",
        binders="""declaration.declarator parameter_declaration.declarator for_range_loop.declarator
        optional_parameter_declaration.declarator""",
    ),
}
_MEMBER_TYPES = (
    "property_identifier",
    "private_property_identifier",
    "field_identifier",
    "statement_identifier",
)
_NOT_CODE = (
    *("import_statement", "import_from_statement", "future_import_statement", "import_declaration"),
    *("use_declaration", "attribute_item", "package_clause"),
)
_FUNCTIONS = ("function_declaration", "function_expression", "arrow_function", "method_definition")


class Scopes:
    def __init__(self, path: str, text: str) -> None:
        self.family = family_of(path)
        self.root = root_of(path, text)
        self._rules = {name: frozenset(slots.split()) for name, slots in vars(_RULES[self.family]).items()}
        self.names: dict[str, list[Node]] = defaultdict(list)
        for node in filter(is_name, nodes(self.root)):
            self.names[text_of(node)].append(node)
        self._declared: dict[str, dict[Node, list[tuple[Node, int]]]] = {}
        self._globals = {
            (text_of(name), enclosing(name, "function_definition"))
            for names in (self.names.values() if self.family == "python" else ())
            for name in names
            if name.parent and name.parent.type == "global_statement"
        }

    def is_plain(self, node: Node) -> bool:
        """Whether a name is looked up in the scopes around it, and not in an object or module."""
        if node.type in _MEMBER_TYPES or qualifier(node) or slot(node) in self._rules["labels"]:
            return False
        after = node.next_sibling
        return not (slot(node) == "token_tree" and after and after.type in (":", "="))

    def declaration(self, node: Node) -> Node | None:
        """The name that declares a plain name, perhaps itself."""
        if self._binding(node) and not self._is_global(node):
            return node
        return self.visible(text_of(node), node)

    def visible(self, name: str, node: Node) -> Node | None:
        """The declaration that a name would mean, if it stood where a node does."""
        declared = self._declarations(name)
        for scope in self._visible_scopes(node):
            if found := [name for name, start in declared.get(scope, []) if start <= node.start_byte]:
                return next((name for name in reversed(found) if name.start_byte < node.start_byte), found[0])
        return None

    def scope(self, declaration: Node) -> Node:
        if self._is_global(declaration):
            return self.root
        around = [each for each in ancestors(declaration) if each.type in self._rules["scopes"]]
        if around and around[0] == declaration.parent and slot(declaration).endswith(".name"):
            is_inner = around[0].type in ("function_expression", "enhanced_for_statement")
            around = around if is_inner else around[1:]
        if slot(declaration) == "variable_declarator.name" and self.family == "javascript":
            statement = enclosing(declaration, "variable_declaration", "lexical_declaration")
            if statement and statement.type == "variable_declaration":
                return enclosing(declaration, *_FUNCTIONS) or self.root
        if self.family == "c" and (parameters := enclosing(declaration, "parameter_list")):
            return around[0] if around else parameters
        return around[0] if around else self.root

    def unbound(self) -> dict[str, list[Node]]:
        """The plain names that nothing in the file declares, with their uses."""
        found = {
            name: [node for node in uses if self._is_variable(node) and self.declaration(node) is None]
            for name, uses in self.names.items()
        }
        return {name: uses for name, uses in found.items() if uses}

    def _is_variable(self, node: Node) -> bool:
        return self.is_plain(node) and not enclosing(node, *_NOT_CODE)

    def _declarations(self, name: str) -> dict[Node, list[tuple[Node, int]]]:
        if name not in self._declared:
            found = self._declared[name] = defaultdict(list)
            for node in self.names.get(name, []):
                if binding := self._binding(node):
                    scope = self.scope(node)
                    waits = slot(binding) in self._rules["sequential"] and scope != self.root
                    statement = binding.parent or binding
                    end = (statement.child_by_field_name("value") or statement).end_byte
                    found[scope].append((node, end if waits else 0))
        return self._declared[name]

    def _binding(self, name: Node) -> Node | None:
        """The whole pattern, where a name is being declared."""
        if self.family == "rust" and _is_imported_as_self(name):
            return name
        node = name
        while slot(node) in self._rules["patterns"] and node.parent:
            node = node.parent
        place = slot(node)
        if self.family == "rust" and place.endswith(".pattern") and qualifier(name):
            return None
        if place not in self._rules["binders"] and place not in self._rules["sequential"]:
            return None
        if place == "import_specifier.name" and name.next_named_sibling:
            return None
        if self.family == "python" and qualifier(name):
            return None
        is_pattern = place.endswith((".pattern", "case_pattern"))
        return None if is_pattern and not text_of(name).islower() else node

    def _is_global(self, node: Node) -> bool:
        function = enclosing(node, "function_definition") if self._globals else None
        return function is not None and (text_of(node), function) in self._globals

    def _visible_scopes(self, node: Node) -> list[Node]:
        found: list[Node] = []
        for scope in ancestors(node):
            if self.family == "python" and scope.type in (
                "function_definition",
                "lambda",
                "class_definition",
            ):
                body = scope.child_by_field_name("body")
                in_header = body is not None and node.start_byte < body.start_byte
                in_function = any(each.type in ("function_definition", "lambda") for each in found)
                if in_header or (scope.type == "class_definition" and in_function):
                    continue
            if scope.type == "declaration_list" and self.family == "rust":
                if slot(scope) != "mod_item.body":
                    continue
                if "use super::*" not in text_of(scope):
                    return [*found, scope]
            found.append(scope)
        return found


def _is_imported_as_self(name: Node) -> bool:
    """The `fmt` of `use std::fmt::{self, Display}`."""
    path = name.parent if name.parent and slot(name) == "scoped_identifier.name" else name
    group = path.next_named_sibling if slot(path) == "scoped_use_list.path" else None
    return group is not None and any(child.type == "self" for child in group.children)
