//! Follows a shell script as far as it bears on the kubelet: its variables, files and calls.

mod expand;
mod lexer;
mod variables;

use self::lexer::{Command, Joint, Lexer};
use self::variables::Block;
pub(super) use self::variables::Variables;
use super::unpack::Work;
use super::{Host, MAX_DEPTH, Problem, Raid, UNKNOWN, bootstrap, eksctl, nodeadm};

/// Commands that run the rest of their line.
const WRAPPERS: &[&str] = &["sudo", "env", "exec", "nohup", "time", "command", "retry"];
/// Commands that may name the kubelet and cannot change what it registers with.
const HARMLESS: &[&str] = &[
    "systemctl",
    "service",
    "journalctl",
    "mkdir",
    "chmod",
    "chown",
    "ls",
    "grep",
    "logger",
    "mount",
    "[",
    "[[",
    "test",
];

pub(super) fn run(script: &str, variables: &mut Variables, host: &mut Host) -> Result<(), Problem> {
    if host.depth >= MAX_DEPTH {
        return Err(Problem::TooDeep);
    }
    host.work.spend(script.len())?;
    let interpreter = script.trim_start().lines().next().filter(|line| line.starts_with("#!"));
    if interpreter.is_some_and(|line| !line.split_whitespace().any(|word| word.ends_with("sh"))) {
        host.partial = true;
        return Ok(());
    }
    host.depth += 1;
    let outcome = Shell { variables, host, blocks: Vec::new(), piped: None }.follow(script);
    host.depth -= 1;
    outcome
}

struct Shell<'s> {
    variables: &'s mut Variables,
    host: &'s mut Host,
    /// The conditionals and loops that are open.
    blocks: Vec<Block>,
    /// What the last command printed into a pipe.
    piped: Option<String>,
}

impl Shell<'_> {
    fn follow(&mut self, script: &str) -> Result<(), Problem> {
        let mut lexer = Lexer::new(script);
        let mut conditional = false;
        while let Some(command) = lexer.command(self.variables, &mut self.host.work)? {
            let words = self.keywords(&command.words)?;
            let before = if conditional { Some(self.variables.snapshot(&mut self.host.work)?) } else { None };
            let input = self.input(&command)?;
            let was_in_branch = self.host.is_in_branch;
            self.host.is_in_branch |= conditional || !self.blocks.is_empty();
            let printed = self.execute(words, input);
            self.host.is_in_branch = was_in_branch;
            let printed = printed?;
            if let Some((path, append)) = &command.output {
                self.host.write(path, &printed, *append);
            }
            if let Some(before) = before {
                self.variables.or(&before);
            }
            self.piped = (command.joint == Joint::Pipe).then_some(printed);
            conditional = command.joint == Joint::Condition || conditional && words.is_empty();
        }
        Ok(())
    }

    /// Opens and closes blocks, and gives the words of the command that follows the keywords.
    fn keywords<'w>(&mut self, mut words: &'w [String]) -> Result<&'w [String], Problem> {
        while let Some((word, rest)) = words.split_first() {
            match (word.as_str(), self.blocks.last_mut()) {
                ("if" | "case" | "for" | "while" | "until", _) => {
                    if self.blocks.len() >= MAX_DEPTH {
                        return Err(Problem::TooDeep);
                    }
                    self.blocks.push(Block::open(self.variables, &mut self.host.work)?);
                    if word == "for"
                        && let Some(name) = rest.first()
                    {
                        self.variables.set(name, &UNKNOWN.to_string());
                    }
                    if word == "for" || word == "case" {
                        return Ok(&[]);
                    }
                }
                ("else" | "elif" | ";;", Some(block)) => {
                    block.next_branch(self.variables, word == "else", &mut self.host.work)?;
                }
                ("fi" | "esac" | "done", _) => {
                    self.blocks.pop().into_iter().for_each(|block| block.close(self.variables))
                }
                ("function", _) => {
                    self.variables.has_functions = true;
                    break;
                }
                ("{", _) => self.variables.has_functions = true,
                ("then" | "do" | "!" | "}", _) => {}
                _ => break,
            }
            words = rest;
        }
        Ok(words)
    }

    fn input(&mut self, command: &Command) -> Result<Option<String>, Problem> {
        let input = command.here.clone().or(self.piped.take());
        self.host.work.spend(input.as_ref().map_or(0, String::len))?;
        Ok(input)
    }

    /// Returns what the command prints.
    fn execute(&mut self, mut words: &[String], input: Option<String>) -> Result<String, Problem> {
        let unknown = UNKNOWN.to_string();
        let mut assignments = Vec::new();
        while let Some((word, rest)) = words.split_first() {
            words = match variables::assignment(word) {
                Some(_) => {
                    assignments.push(word);
                    rest
                }
                None if WRAPPERS.contains(&word.as_str()) => after_options(rest),
                None if word == "cloud-init-per" => rest.get(2..).unwrap_or_default(),
                None => break,
            };
        }
        let Some((program, arguments)) = words.split_first() else {
            assignments.into_iter().for_each(|word| self.variables.assign(word));
            return Ok(String::new());
        };
        let operands = after_options(arguments);
        match program.rsplit('/').next().unwrap_or_default() {
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                let exports = program == "export" || arguments.iter().any(|option| option == "-x");
                operands.iter().for_each(|word| self.variables.declare(word, exports));
            }
            "read" => operands.iter().for_each(|name| self.variables.set(name, &unknown)),
            "unset" => operands.iter().for_each(|name| self.variables.set(name, "")),
            "set" => {
                self.variables.exports_all |= arguments.iter().any(|option| option == "-a" || option == "allexport")
            }
            "echo" if arguments.first().is_some_and(|option| option == "-e") => {
                return Ok(arguments[1..].join(" ").replace("\\n", "\n") + "\n");
            }
            "echo" if arguments.first().is_some_and(|option| option == "-n") => return Ok(arguments[1..].join(" ")),
            "printf" => return printf(arguments, &mut self.host.work),
            "grubby" => self.host.boot.huge_pages.note_kernel_parameters(&arguments.join(" ")),
            "echo" => return Ok(arguments.join(" ") + "\n"),
            "cat" if operands.is_empty() => return Ok(input.unwrap_or(unknown)),
            "tee" => {
                let content = input.unwrap_or(unknown);
                let append = arguments.iter().any(|option| option == "-a");
                for path in operands {
                    self.host.work.spend(content.len())?;
                    self.host.write(path, &content, append);
                }
                return Ok(content);
            }
            "sed" => bootstrap::sed(arguments, self.host),
            "sysctl" => arguments.iter().for_each(|setting| self.host.sysctl(setting)),
            "nodeadm" => nodeadm::run(arguments, self.host)?,
            "setup-local-disks" => self.host.boot.local_raid = arguments.iter().find_map(|mode| Raid::named(mode)),
            "eval" => run(&arguments.join(" "), self.variables, self.host)?,
            "source" | "." => self.source(operands.first().map_or("", String::as_str))?,
            "bash" | "sh" => {
                let inline = arguments.iter().any(|option| option.starts_with('-') && option.ends_with('c'));
                match operands.split_first() {
                    Some((script, _)) if inline => self.child(script, &assignments)?,
                    Some((path, arguments)) => self.launch(path, arguments, &assignments, true)?,
                    None => self.child(&input.unwrap_or(unknown.clone()), &assignments)?,
                }
            }
            name if HARMLESS.contains(&name) => {}
            name => self.launch(program, arguments, &assignments, name.ends_with(".sh"))?,
        }
        Ok(UNKNOWN.to_string())
    }

    fn source(&mut self, path: &str) -> Result<(), Problem> {
        match self.host.files.get(path).cloned() {
            _ if eksctl::writes(path) => eksctl::define(self.variables, self.host),
            Some(script) => run(&script, self.variables, self.host),
            None => {
                self.variables.open = true;
                Ok(())
            }
        }
    }

    fn environment(&mut self, assignments: &[&String]) -> Result<Variables, Problem> {
        let mut environment = self.variables.snapshot(&mut self.host.work)?.into_environment();
        assignments.iter().for_each(|word| environment.declare(word, true));
        Ok(environment)
    }

    fn child(&mut self, script: &str, assignments: &[&String]) -> Result<(), Problem> {
        run(script, &mut self.environment(assignments)?, self.host)
    }

    /// Runs a program: bootstrap.sh, a script that was written earlier, or one that we cannot see.
    fn launch(
        &mut self,
        path: &str,
        arguments: &[String],
        assignments: &[&String],
        is_script: bool,
    ) -> Result<(), Problem> {
        if bootstrap::is_script(path)
            || path.ends_with("bootstrap.sh") && arguments.iter().any(|it| it == "--kubelet-extra-args")
        {
            let environment = self.environment(assignments)?;
            return bootstrap::call(path, arguments, environment, self.host);
        }
        match self.host.files.get(path).cloned() {
            _ if eksctl::writes(path) => {}
            Some(script) => self.child(&script, assignments)?,
            None => {
                self.host.may_edit(arguments);
                let touches = |word: &str| {
                    ["kubelet", "kubectl", "nodeadm", "eks/bootstrap"].iter().any(|name| word.contains(name))
                };
                self.host.partial |=
                    is_script || path.contains(UNKNOWN) || touches(path) || arguments.iter().any(|it| touches(it));
            }
        }
        Ok(())
    }
}

/// What `printf` prints, for a format with nothing but `%s`, `%d` and `\n`.
fn printf(arguments: &[String], work: &mut Work) -> Result<String, Problem> {
    let Some((format, values)) = arguments.split_first() else { return Ok(String::new()) };
    let format = format.replace("\\n", "\n").replace("%d", "%s");
    let pieces: Vec<&str> = format.split("%s").collect();
    if format.starts_with("-v") || pieces.iter().any(|piece| piece.contains('%')) {
        return Ok(UNKNOWN.to_string());
    }
    let mut values = values.iter().peekable();
    let mut printed = String::new();
    // The format is used again for as long as values are left.
    loop {
        work.spend(format.len())?;
        printed.push_str(pieces[0]);
        for piece in &pieces[1..] {
            printed.push_str(values.next().map_or("", String::as_str));
            printed.push_str(piece);
        }
        if pieces.len() == 1 || values.peek().is_none() {
            return Ok(printed);
        }
    }
}

fn after_options(words: &[String]) -> &[String] {
    &words[words.iter().take_while(|word| word.starts_with('-')).count()..]
}
