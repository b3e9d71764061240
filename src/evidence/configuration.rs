//! What a plan's JSON says about the configuration: which attributes it sets and, in simple cases, to what.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use compact_str::CompactString;
use serde::{Deserialize, Deserializer};

use super::reuse::{Reused, reusing};
use crate::sorting::Sorting;
use crate::terraform::{Address, Key, Path, PathStep, Value};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Module {
    pub resources: Rc<Declarations>,
    pub module_calls: Rc<ModuleCalls>,
}

/// In the order of their addresses.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<SharedDeclaration>")]
pub struct Declarations(Vec<SharedDeclaration>);

impl From<Vec<SharedDeclaration>> for Declarations {
    fn from(mut declarations: Vec<SharedDeclaration>) -> Self {
        declarations.order_by(|a, b| a.0.address.cmp(&b.0.address));
        Self(declarations)
    }
}

impl Declarations {
    fn find(&self, address: &str) -> Option<&Declaration> {
        let place = self.0.binary_search_by(|own| own.0.address.as_str().cmp(address)).ok()?;
        Some(&self.0[place].0)
    }
}

#[derive(Default, Deserialize)]
pub struct ModuleCalls(BTreeMap<String, ModuleCall>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleCall {
    module: Option<Module>,
    expressions: Value,
    for_each_expression: Value,
}

#[derive(Deserialize)]
struct Declaration {
    address: CompactString,
    #[serde(default)]
    expressions: Value,
    #[serde(default)]
    for_each_expression: Value,
}

/// One instance of a resource or module block.
#[derive(Clone, Copy)]
struct BlockInstance<'a> {
    expressions: &'a Value,
    for_each: &'a Value,
    key: Option<&'a Key>,
}

/// From one plan to the next, few declarations change.
struct SharedDeclaration(Rc<Declaration>);

impl<'de> Deserialize<'de> for SharedDeclaration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        thread_local!(static KNOWN: RefCell<Reused<Declaration>> = RefCell::default());
        reusing(&KNOWN, deserializer).map(Self)
    }
}

/// One resource instance's place in the configuration.
pub struct Declared<'a> {
    /// The module calls that lead to it, and then its own block.
    blocks: Vec<BlockInstance<'a>>,
    /// The values of the root module's variables.
    inputs: &'a Value,
}

impl Module {
    pub fn find<'a>(&'a self, address: &'a Address, inputs: &'a Value) -> Option<Declared<'a>> {
        let (mut module, mut blocks) = (self, Vec::new());
        for (name, key) in address.modules() {
            let call = module.module_calls.0.get(name)?;
            blocks.push(BlockInstance {
                expressions: &call.expressions,
                for_each: &call.for_each_expression,
                key: key.as_ref(),
            });
            module = call.module.as_ref()?;
        }
        let own = module.resources.find(&[address.kind(), address.name()].join("."))?;
        blocks.push(BlockInstance {
            expressions: &own.expressions,
            for_each: &own.for_each_expression,
            key: address.key(),
        });
        Some(Declared { blocks, inputs })
    }
}

impl<'a> Declared<'a> {
    /// The top-level attributes and blocks that the configuration sets.
    pub fn attributes(&self) -> Vec<String> {
        let own = self.blocks.last().into_iter().flat_map(|block| block.expressions.entries());
        let set = own.filter(|(_, expression)| expression.get("constant_value") != Some(&Value::Null));
        set.map(|(name, _)| name.to_string()).collect()
    }

    /// The value that an attribute is given, if it is a constant or comes from one through variables and `each.value`.
    ///
    /// A plan lists only what an expression refers to, so the expression may still compute another value from this one.
    pub fn value_of(&self, attribute: &str) -> Option<Cow<'a, Value>> {
        self.evaluate(&self.blocks, self.blocks.last()?.expressions.get(attribute)?)
    }

    /// `expression` stands in the last of `blocks`.
    fn evaluate(&self, blocks: &[BlockInstance<'a>], expression: &'a Value) -> Option<Cow<'a, Value>> {
        if let Some(constant) = expression.get("constant_value") {
            return Some(Cow::Borrowed(constant));
        }
        let (own, callers) = blocks.split_last()?;
        // The most specific reference comes first.
        let reference = Path::parse(expression.get("references")?.items().first()?.as_str()?)?;
        let [PathStep::Key(scope), PathStep::Key(name), rest @ ..] = &reference.0[..] else { return None };
        let whole = match (scope.as_str(), callers.last(), own.key) {
            ("var", None, _) => Cow::Borrowed(self.inputs.get(name)?.get("value")?),
            ("var", Some(caller), _) => self.evaluate(callers, caller.expressions.get(name)?)?,
            ("each", _, Some(Key::Each(key))) if name == "value" => {
                let without_each = [callers, &[BlockInstance { key: None, ..*own }]].concat();
                Cow::Owned(self.evaluate(&without_each, own.for_each)?.get(key)?.clone())
            }
            _ => return None,
        };
        if rest.is_empty() { Some(whole) } else { whole.at(rest).map(Cow::Owned) }
    }
}
