//! nodeadm's `maxPodsExpression`: the integer arithmetic, comparisons and conditionals of CEL.

use super::MAX_DEPTH;

/// An expression that is known to parse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Expression(String);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inputs {
    pub default_enis: i64,
    pub ips_per_eni: i64,
    pub max_pods: i64,
}

/// Binary operators, loosest first. Of two that begin alike, the longer comes first.
const OPERATORS: [&[&str]; 5] = [&["||"], &["&&"], &["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

impl Expression {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let expression = Self(text.split_whitespace().collect());
        expression.value(Inputs { default_enis: 3, ips_per_eni: 10, max_pods: 29 }).map(|_| expression)
    }

    /// The pod limit, if the result can be one.
    pub(crate) fn pods(&self, inputs: Inputs) -> Option<u32> {
        u32::try_from(self.value(inputs)?).ok().filter(|pods| *pods > 0)
    }

    fn value(&self, inputs: Inputs) -> Option<i64> {
        let mut reader = Reader { rest: &self.0, inputs };
        reader.conditional(0).filter(|_| reader.rest.is_empty())
    }
}

struct Reader<'t> {
    rest: &'t str,
    inputs: Inputs,
}

impl Reader<'_> {
    fn take(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(token)?;
        Some(())
    }

    fn conditional(&mut self, depth: usize) -> Option<i64> {
        if depth > MAX_DEPTH {
            return None;
        }
        let condition = self.binary(0, depth)?;
        if self.take("?").is_none() {
            return Some(condition);
        }
        let then = self.conditional(depth + 1)?;
        self.take(":")?;
        let otherwise = self.conditional(depth + 1)?;
        Some(if condition != 0 { then } else { otherwise })
    }

    fn binary(&mut self, level: usize, depth: usize) -> Option<i64> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(depth) };
        let mut left = self.binary(level + 1, depth)?;
        while let Some(&operator) = operators.iter().find(|operator| self.take(operator).is_some()) {
            let right = self.binary(level + 1, depth)?;
            left = match operator {
                "+" => left.checked_add(right)?,
                "-" => left.checked_sub(right)?,
                "*" => left.checked_mul(right)?,
                "/" => left.checked_div(right)?,
                "%" => left.checked_rem(right)?,
                "||" => (left != 0 || right != 0).into(),
                "&&" => (left != 0 && right != 0).into(),
                "==" => (left == right).into(),
                "!=" => (left != right).into(),
                "<=" => (left <= right).into(),
                ">=" => (left >= right).into(),
                "<" => (left < right).into(),
                _ => (left > right).into(),
            };
        }
        Some(left)
    }

    fn operand(&mut self, depth: usize) -> Option<i64> {
        if self.take("(").or_else(|| self.take("int(")).is_some() {
            let value = self.conditional(depth + 1)?;
            return self.take(")").map(|()| value);
        }
        let length = self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        match word {
            "default_enis" => Some(self.inputs.default_enis),
            "ips_per_eni" => Some(self.inputs.ips_per_eni),
            "max_pods" => Some(self.inputs.max_pods),
            number => number.parse().ok(),
        }
    }
}
