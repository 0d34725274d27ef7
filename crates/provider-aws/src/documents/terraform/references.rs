//! Follows a plan's configuration from an attribute to the resources that it mentions.
//!
//! Before an apply, a new subnet or launch template has no id, so this is the only link between it and a group. The
//! configuration lists what an expression mentions, and not how it is combined. It leaves out locals and `dynamic`
//! blocks altogether.

use serde_json::Value;

use super::resource::{Resource, ResourceSet};

/// How many expressions one trace follows. Modules that pass values round in a circle would never end.
const MOST_EXPRESSIONS: usize = 200;

/// One part of an address, such as `private[0]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub name: String,
    /// As it is written between the brackets.
    pub index: Option<String>,
}

/// Splits an address or a reference at the dots that are outside brackets.
pub(super) fn steps(address: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut step = Step { name: String::new(), index: None };
    let mut characters = address.chars();
    while let Some(c) = characters.next() {
        match c {
            '.' => steps.push(std::mem::replace(&mut step, Step { name: String::new(), index: None })),
            '[' => {
                let index = read_index(&mut characters);
                step.index.get_or_insert(index);
            }
            c => step.name.push(c),
        }
    }
    steps.push(step);
    steps
}

/// Reads up to the closing bracket. A key is in quotes, and may hold anything.
fn read_index(characters: &mut impl Iterator<Item = char>) -> String {
    let mut index = String::new();
    let mut in_quotes = false;
    while let Some(c) = characters.next() {
        match c {
            ']' if !in_quotes => break,
            '"' => in_quotes = !in_quotes,
            _ => {}
        }
        index.push(c);
        if c == '\\' {
            index.extend(characters.next());
        }
    }
    index
}

/// A plan's `configuration.root_module`. A state has none.
#[derive(Clone, Copy, Default)]
pub(super) struct Configuration<'a>(Option<&'a Value>);

/// Where an expression leads.
#[derive(Default)]
pub(super) struct Trace<'r> {
    pub resources: Vec<&'r Resource>,
    /// Whether it mentions a local, which may lead anywhere.
    pub has_dead_end: bool,
    /// Whether it mentions a variable that holds no resource, such as an index or a switch.
    pub has_plain_variable: bool,
}

/// The block in which an expression stands: a resource, a module call or an output.
#[derive(Clone, Copy)]
struct Scope<'s> {
    modules: &'s [Step],
    /// What `count.index` or `each.key` is there.
    index: Option<&'s str>,
    for_each: &'s Value,
}

impl<'a> Configuration<'a> {
    pub(super) fn of(plan: &'a Value) -> Self {
        Self(plan["configuration"].get("root_module"))
    }

    fn module(self, modules: &[Step]) -> &'a Value {
        let root = self.0.unwrap_or(&Value::Null);
        modules.iter().fold(root, |module, step| &module["module_calls"][&step.name]["module"])
    }

    fn block(self, resource: &Resource) -> &'a Value {
        let mode = if resource.is_data { "data." } else { "" };
        let address = format!("{mode}{}.{}", resource.kind, resource.name.name);
        let mut blocks = self.module(&resource.modules)["resources"].as_array().into_iter().flatten();
        blocks.find(|block| block["address"] == address.as_str()).unwrap_or(&Value::Null)
    }

    /// The expression or the block at a JSON pointer, if the source has one there.
    pub(super) fn expression(self, resource: &Resource, pointer: &str) -> Option<&'a Value> {
        self.block(resource)["expressions"].pointer(pointer)
    }

    pub(super) fn trace<'r>(self, resource: &Resource, pointer: &str, resources: &'r ResourceSet) -> Trace<'r> {
        let mut tracer = Tracer { configuration: self, resources, followed: 0, trace: Trace::default() };
        let scope = Scope {
            modules: &resource.modules,
            index: resource.name.index.as_deref(),
            for_each: &self.block(resource)["for_each_expression"],
        };
        if let Some(expression) = self.expression(resource, pointer) {
            tracer.trace.resources = tracer.follow(expression, scope);
        }
        tracer.trace
    }
}

struct Tracer<'a, 'r> {
    configuration: Configuration<'a>,
    resources: &'r ResourceSet,
    followed: usize,
    trace: Trace<'r>,
}

impl<'r> Tracer<'_, 'r> {
    fn follow(&mut self, expression: &Value, scope: Scope<'_>) -> Vec<&'r Resource> {
        self.followed += 1;
        if self.followed > MOST_EXPRESSIONS {
            self.trace.has_dead_end = true;
            return Vec::new();
        }
        let references: Vec<&str> =
            expression["references"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        // Terraform lists each shorter form of a reference too.
        let is_shorter_form = |reference: &str| {
            references
                .iter()
                .any(|other| other.strip_prefix(reference).is_some_and(|rest| rest.starts_with(['.', '['])))
        };
        let mut found = Vec::new();
        let mut uses_own_index = false;
        for reference in references.iter().filter(|reference| !is_shorter_form(reference)) {
            let steps = steps(reference);
            let [first, second, rest @ ..] = &steps[..] else { continue };
            match first.name.as_str() {
                "count" => uses_own_index = true,
                "each" => {
                    uses_own_index = true;
                    if second.name == "value" {
                        found.extend(
                            self.follow(scope.for_each, Scope { index: None, for_each: &Value::Null, ..scope }),
                        );
                    }
                }
                "local" => self.trace.has_dead_end = true,
                "var" => {
                    let held = self.variable(&second.name, scope.modules);
                    self.trace.has_plain_variable |= held.is_empty();
                    found.extend(at_index(held, second.index.as_deref()));
                }
                "module" => found.extend(self.output(second, rest.first(), scope.modules)),
                "data" => {
                    if let Some(name) = rest.first() {
                        found.extend(self.instances(true, second, name, scope));
                    }
                }
                _ => found.extend(self.instances(false, first, second, scope)),
            }
        }
        if uses_own_index { at_index(found, scope.index) } else { found }
    }

    fn instances(&self, is_data: bool, kind: &Step, name: &Step, scope: Scope<'_>) -> Vec<&'r Resource> {
        let is_meant = |resource: &&Resource| {
            resource.is_data == is_data
                && resource.kind == kind.name
                && resource.name.name == name.name
                && resource.modules == scope.modules
                && (name.index.is_none() || resource.name.index == name.index)
        };
        self.resources.iter().filter(is_meant).collect()
    }

    /// Follows a module's input to the argument that its caller gives.
    fn variable(&mut self, name: &str, modules: &[Step]) -> Vec<&'r Resource> {
        let Some((instance, outer)) = modules.split_last() else { return Vec::new() };
        let call = &self.configuration.module(outer)["module_calls"][&instance.name];
        let scope = Scope { modules: outer, index: instance.index.as_deref(), for_each: &call["for_each_expression"] };
        self.follow(&call["expressions"][name], scope)
    }

    /// Follows an output of a module's instances, or takes all their resources if no output is named.
    fn output(&mut self, module: &Step, output: Option<&Step>, outer: &[Step]) -> Vec<&'r Resource> {
        let is_inside = |resource: &&Resource| {
            let step = resource.modules.strip_prefix(outer).and_then(<[Step]>::first);
            step.is_some_and(|step| step.name == module.name && (module.index.is_none() || step.index == module.index))
        };
        let inside: Vec<&Resource> = self.resources.iter().filter(is_inside).collect();
        let Some(output) = output else { return inside };
        let mut instances: Vec<&[Step]> = inside.iter().map(|resource| &resource.modules[..=outer.len()]).collect();
        instances.dedup();
        let mut found = Vec::new();
        for modules in instances {
            let expression = &self.configuration.module(modules)["outputs"][&output.name]["expression"];
            found.extend(self.follow(expression, Scope { modules, index: None, for_each: &Value::Null }));
        }
        at_index(found, output.index.as_deref())
    }
}

/// The resources that have this index, or are in a module instance that has it. If none has, it was an index into
/// something else, and they all stay.
fn at_index<'r>(resources: Vec<&'r Resource>, index: Option<&str>) -> Vec<&'r Resource> {
    if index.is_none() {
        return resources;
    }
    let own: Vec<&Resource> = resources.iter().copied().filter(|it| it.name.index.as_deref() == index).collect();
    if !own.is_empty() {
        return own;
    }
    let is_in_instance = |resource: &&Resource| resource.modules.iter().any(|step| step.index.as_deref() == index);
    let by_module: Vec<&Resource> = resources.iter().copied().filter(is_in_instance).collect();
    if by_module.is_empty() { resources } else { by_module }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_may_hold_dots_and_brackets() {
        let found = steps(r#"module.ng["a.b]\"c"].aws_subnet.this[0]"#);
        let parts: Vec<_> = found.iter().map(|step| (step.name.as_str(), step.index.as_deref())).collect();
        assert_eq!(parts, [("module", None), ("ng", Some(r#""a.b]\"c""#)), ("aws_subnet", None), ("this", Some("0"))]);
    }
}
