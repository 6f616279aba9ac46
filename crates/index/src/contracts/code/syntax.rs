//! The grammars, and what their kinds of node have in common.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::sync::OnceLock;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use crate::contracts::language::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Other,
    Skip,
    Type,
    TypeArguments,
    Identifier,
    This,
    Number,
    /// A string with no parts.
    Symbol,
    String,
    /// The literal text inside a string.
    Content,
    Concatenation,
    Binary,
    Conditional,
    Member,
    Index,
    Call,
    Arguments,
    /// A struct literal with its type.
    Literal,
    /// A list or a record.
    Collection,
    Pair,
    Annotation,
    Modifiers,
    Class,
    Bases,
    Function,
    Lambda,
    Parameters,
    /// Declarators that share a type and annotations.
    Declarations,
    Declarator,
    Assignment,
    Import,
    Export,
    Return,
    Block,
    /// A loop over a list.
    Each,
    /// Parentheses, casts, `await` and whatever else has the value of its operand.
    Wrapper,
}

pub struct Grammar {
    language: tree_sitter::Language,
    kinds: Vec<Syntax>,
}

impl Grammar {
    pub fn of(language: Language, path: &str) -> Option<&'static Self> {
        static GRAMMARS: [OnceLock<Grammar>; Language::COUNT] =
            [const { OnceLock::new() }; Language::COUNT];
        // The TSX grammar reads JavaScript too, but not the `<T>x` casts of plain TypeScript.
        let language = if path.ends_with(".tsx") { Language::JavaScript } else { language };
        let source = match language {
            Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
            Language::Python => tree_sitter_python::LANGUAGE,
            Language::Go => tree_sitter_go::LANGUAGE,
            Language::Java => tree_sitter_java::LANGUAGE,
            Language::Kotlin => tree_sitter_kotlin_sg::LANGUAGE,
            Language::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Language::Rust => tree_sitter_rust::LANGUAGE,
            Language::Ruby => tree_sitter_ruby::LANGUAGE,
            Language::Php => tree_sitter_php::LANGUAGE_PHP,
            _ => return None,
        };
        Some(GRAMMARS[language as usize].get_or_init(|| {
            let grammar = tree_sitter::Language::from(source);
            let kinds = (0..=u16::MAX)
                .take(grammar.node_kind_count())
                .map(|id| classify(language, grammar.node_kind_for_id(id).unwrap_or_default()));
            Self { kinds: kinds.collect(), language: grammar.clone() }
        }))
    }

    pub fn syntax(&self, node: Node) -> Syntax {
        self.kinds.get(usize::from(node.kind_id())).copied().unwrap_or(Syntax::Other)
    }

    /// Gives up when error recovery makes the work grow faster than the text.
    pub fn parse(&self, text: &str) -> Option<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
        // The parser reports about every hundred steps, and sound code takes one or two a byte.
        let reports_left = Cell::new(1000 + text.len() / 8);
        let mut progress = |_: &tree_sitter::ParseState| match reports_left.get().checked_sub(1) {
            Some(left) => {
                reports_left.set(left);
                ControlFlow::Continue(())
            }
            None => ControlFlow::Break(()),
        };
        PARSER.with_borrow_mut(|parser| {
            parser.reset();
            parser.set_language(&self.language).ok()?;
            parser.parse_with_options(
                &mut |at, _| text.as_bytes().get(at..).unwrap_or_default(),
                None,
                Some(ParseOptions::new().progress_callback(&mut progress)),
            )
        })
    }
}

/// The `<script>` parts of a Vue or Svelte file, on their own lines.
pub fn script_of(path: &str, text: &str) -> Option<String> {
    if !path.ends_with(".vue") && !path.ends_with(".svelte") {
        return None;
    }
    let (mut script, mut done) = (String::new(), 0);
    for found in pattern!(r"(?s)<script[^>]*>(.*?)</script>").captures_iter(text.as_bytes()) {
        let code = found.get(1)?.range();
        script.extend(text[done..code.start].matches('\n'));
        done = code.end;
        script.push_str(&text[code]);
    }
    Some(script)
}

/// Rust keeps a file's tests inside it. Their lines are left blank.
pub fn without_tests(language: Language, text: &str) -> Cow<'_, str> {
    let tests = (language == Language::Rust)
        .then(|| pattern!(r"(?ms)^#\[cfg\(test\)\]\s*mod \w+ \{\r?$.*?^\}").find(text.as_bytes()));
    let Some(tests) = tests.flatten() else { return text.into() };
    let blank: String = text[tests.range()].matches('\n').collect();
    [&text[..tests.start()], &blank, &text[tests.end()..]].concat().into()
}

pub fn first_error(tree: &Tree) -> Option<String> {
    let mut node = Some(tree.root_node()).filter(Node::has_error)?;
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    Some(format!("a syntax error near line {}", line(node)))
}

pub fn children(node: Node) -> Vec<Node> {
    if node.child_count() == 0 {
        return Vec::new();
    }
    let mut cursor = node.walk();
    let named = node.named_children(&mut cursor);
    named.filter(|child| !child.is_extra() || child.is_error()).collect()
}

/// The first of these fields that the node has.
pub fn field<'a>(node: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

pub fn line(node: Node) -> u32 {
    u32::try_from(node.start_position().row + 1).unwrap_or(u32::MAX)
}

fn classify(language: Language, kind: &str) -> Syntax {
    use Language::{CSharp, Go, Kotlin, Php, Python, Ruby, Rust};
    match (language, kind) {
        (Python, "attribute") | (Kotlin, "directly_assignable_expression") => {
            return Syntax::Member;
        }
        (CSharp | Php | Rust, "attribute") => return Syntax::Annotation,
        (CSharp, "variable_declaration" | "field_declaration") => return Syntax::Declarations,
        (CSharp | Kotlin, "property_declaration") | (Go | Rust, "field_declaration") => {
            return Syntax::Declarator;
        }
        (CSharp | Php, "qualified_name") => return Syntax::Member,
        (Kotlin, "constructor_invocation") => return Syntax::Call,
        (Kotlin, "object_declaration") | (Ruby, "module") | (Go, "type_spec") => {
            return Syntax::Class;
        }
        (Ruby, "block") => return Syntax::Lambda,
        (Go | Rust, "parameter_list" | "parameters") => return Syntax::Parameters,
        (Python, "as_pattern") => return Syntax::Assignment,
        (Python, "true" | "false") => return Syntax::Number,
        (Python, "module") => return Syntax::Other,
        _ => {}
    }
    COMMON
        .iter()
        .find(|(_, kinds)| kinds.split_ascii_whitespace().any(|known| known == kind))
        .map_or(Syntax::Other, |(syntax, _)| *syntax)
}

const COMMON: &[(Syntax, &str)] = &[
    (
        Syntax::Skip,
        "comment line_comment block_comment string_start string_end interpolation_start
         interpolation_brace interpolation_quote interpolation_identifier_start
         interpolation_expression_start interpolation_expression_end format_specifier
         type_conversion interpolation_format_clause raw_string_start raw_string_end modifier
         type_alias_declaration type_parameters using_directive import_header package_header
         use_declaration namespace_use_declaration package_declaration package_clause
         accessibility_modifier visibility_modifier binding_pattern_kind regex jsx_text
         mutable_specifier",
    ),
    (
        Syntax::Type,
        "type type_annotation user_type nullable_type predefined_type primitive_type named_type
         generic_type scoped_type_identifier qualified_type pointer_type reference_type",
    ),
    (Syntax::TypeArguments, "type_arguments type_argument_list"),
    (
        Syntax::Identifier,
        "identifier simple_identifier type_identifier constant name variable_name
         instance_variable class_variable shorthand_property_identifier interpolated_identifier
         property_identifier field_identifier generic_name implicit_parameter",
    ),
    (Syntax::This, "this self this_expression relative_scope super"),
    (Syntax::Number, "number integer integer_literal int_literal decimal_integer_literal"),
    (
        Syntax::Symbol,
        "simple_symbol hash_key_symbol bare_symbol bare_string verbatim_string_literal",
    ),
    (
        Syntax::String,
        "string string_literal template_string interpreted_string_literal raw_string_literal
         interpolated_string_expression encapsed_string",
    ),
    (
        Syntax::Content,
        "string_content string_fragment string_literal_content interpreted_string_literal_content
         raw_string_literal_content raw_string_content multiline_string_fragment escape_sequence",
    ),
    (Syntax::Concatenation, "concatenated_string chained_string"),
    (
        Syntax::Binary,
        "binary binary_expression binary_operator boolean_operator additive_expression
         elvis_expression infix_expression",
    ),
    (Syntax::Conditional, "ternary_expression conditional_expression conditional if_expression"),
    (
        Syntax::Member,
        "member_expression selector_expression field_access field_expression navigation_expression
         member_access_expression nullsafe_member_access_expression conditional_access_expression
         scoped_identifier scope_resolution class_constant_access_expression
         scoped_property_access_expression",
    ),
    (
        Syntax::Index,
        "subscript subscript_expression index_expression element_reference
         element_access_expression indexing_expression",
    ),
    (
        Syntax::Call,
        "call call_expression method_invocation invocation_expression new_expression
         object_creation_expression implicit_object_creation_expression macro_invocation
         function_call_expression member_call_expression nullsafe_member_call_expression
         scoped_call_expression",
    ),
    (
        Syntax::Arguments,
        "arguments argument_list value_arguments annotation_argument_list attribute_argument_list
         call_suffix annotated_lambda",
    ),
    (Syntax::Literal, "composite_literal struct_expression"),
    (
        Syntax::Collection,
        "object array list tuple set dictionary hash symbol_array string_array literal_value
         array_creation_expression array_expression array_initializer collection_literal
         element_value_array_initializer initializer_expression collection_expression
         field_initializer_list anonymous_object_creation_expression",
    ),
    (
        Syntax::Pair,
        "pair keyword_argument keyed_element field_initializer element_value_pair argument
         value_argument attribute_argument array_element_initializer shorthand_field_initializer",
    ),
    (Syntax::Annotation, "decorator annotation marker_annotation"),
    (Syntax::Modifiers, "modifiers attribute_list attribute_group parameter_modifiers"),
    (
        Syntax::Class,
        "class class_declaration class_definition abstract_class_declaration interface_declaration
         enum_declaration record_declaration struct_declaration struct_item impl_item",
    ),
    (
        Syntax::Bases,
        "superclass super_interfaces class_heritage base_list base_clause delegation_specifier",
    ),
    (
        Syntax::Function,
        "function_declaration function_definition function_item method method_declaration
         method_definition singleton_method constructor_declaration local_function_statement",
    ),
    (
        Syntax::Lambda,
        "arrow_function function_expression lambda lambda_expression lambda_literal func_literal
         closure_expression anonymous_function do_block",
    ),
    (
        Syntax::Parameters,
        "parameters formal_parameters parameter_list method_parameters function_value_parameters
         primary_constructor block_parameters lambda_parameters closure_parameters
         inferred_parameters",
    ),
    (
        Syntax::Declarations,
        "field_declaration local_variable_declaration constant_declaration property_declaration",
    ),
    (
        Syntax::Declarator,
        "variable_declarator public_field_definition enum_assignment enum_constant enum_entry
         enum_case const_spec var_spec short_var_declaration const_item static_item let_declaration
         const_element property_element",
    ),
    (
        Syntax::Assignment,
        "assignment assignment_expression assignment_statement augmented_assignment
         augmented_assignment_expression operator_assignment",
    ),
    (Syntax::Import, "import_statement import_from_statement import_spec"),
    (Syntax::Export, "export_statement"),
    (
        Syntax::Each,
        "for_statement for_in_statement enhanced_for_statement foreach_statement for_expression range_clause",
    ),
    (Syntax::Return, "return return_statement jump_expression return_expression"),
    (
        Syntax::Block,
        "block statement_block compound_statement body_statement statements block_body then else
         else_clause control_structure_body function_body",
    ),
    (
        Syntax::Wrapper,
        "parenthesized_expression await await_expression try_expression as_expression
         satisfies_expression non_null_expression cast_expression unary_expression
         postfix_expression postfix_unary_expression reference_expression
         type_assertion_expression literal_element expression_list template_substitution
         interpolation interpolated_expression arrow_expression_clause generic_function
         class_literal expression_element collection_element spread_element
         implicit_array_creation_expression expression_statement",
    ),
];
