//! A program as an archive, and an archive as a program.
//!
//! An archive holds source, which is checked afresh, and kernels under the hash of their text. So nothing in it depends
//! on the IR or the plan of the release that made it.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use shimmer_runtime::data::DataError;
use shimmer_runtime::layout::Layout;
use shimmer_runtime::plan::Step;
use shimmer_runtime::value::{Array, Value};

use super::archive::{Archive, File};
use super::bind::{Argument, Binding};
use super::build::Build;
use super::compiler::Settings;
use super::error::{Error, Kind};
use super::files::{self, resolve};
use super::program::Program;
use crate::check::Files;
use crate::ir::Op;
use crate::opt::Specialization;
use crate::schedule::Target;

/// A `USE` of a file: in which source, of which path, and what the module is then named.
pub struct Use {
    from: String,
    path: String,
    name: String,
}

/// Notes each module that is read.
pub struct Noting<'a> {
    pub files: &'a dyn Files,
    pub uses: RefCell<Vec<Use>>,
}

impl Files for Noting<'_> {
    fn module(&self, from: &str, path: &str) -> Result<(String, Vec<u8>), String> {
        let (name, bytes) = self.files.module(from, path)?;
        self.uses.borrow_mut().push(Use { from: from.to_owned(), path: path.to_owned(), name: name.clone() });
        Ok((name, bytes))
    }

    fn data(&self, from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError> {
        self.files.data(from, path, text_columns)
    }
}

/// The sources of an archive, named as if they lay around it. Data files do lie there.
struct Unpacked<'a> {
    files: &'a [File],
    names: Vec<String>,
}

impl Files for Unpacked<'_> {
    fn module(&self, from: &str, path: &str) -> Result<(String, Vec<u8>), String> {
        let user = self.names.iter().position(|name| name == from).map(|file| &self.files[file]);
        let found = user.and_then(|user| user.uses.iter().find(|(written, _)| written == path));
        let &(_, file) = found.ok_or("the compiled file does not hold it")?;
        Ok((self.names[file].clone(), self.files[file].text.clone().into_bytes()))
    }

    fn data(&self, from: &str, path: &str, text_columns: &[String]) -> Result<(Value, bool), DataError> {
        files::read(from, path, text_columns)
    }
}

impl Archive {
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes(bytes).map_err(|why| Error::new(Kind::Fault, format!("{name}: {why}")).advise(why.help()))
    }

    /// `settings`, with what was decided when the program was compiled.
    pub fn settings(&self, mut settings: Settings) -> Settings {
        (settings.check.single_precision, settings.check.seed) = (self.single_precision, self.seed);
        Settings { level: self.level, ..settings }
    }

    /// Relative paths start in the folder that `name` names.
    pub fn into_program(self, name: &str, settings: Settings) -> Result<Program, Error> {
        let names = self.files.iter().map(|file| resolve(name, &file.name).display().to_string()).collect();
        let unpacked = Unpacked { files: &self.files, names };
        let mut program = settings.compile_with(&unpacked.names[0], self.files[0].text.as_bytes(), &unpacked)?;
        program.ir.prefers_gpu |= self.prefers_gpu;
        program.images = self.images.into();
        for (name, text) in self.inputs.into_iter().filter(|(_, text)| !text.starts_with('@')) {
            program.defaults.push((text.clone(), program.argument(&name, &text)?));
        }
        Ok(program)
    }
}

impl Program {
    /// With no kernels.
    pub(crate) fn archive(&self) -> Archive {
        let text = |name: &str| self.sources.files().find(|file| file.name == name).map(|file| file.text.clone());
        let file = |own: &str, name: String| File { name, text: text(own).unwrap_or_default(), uses: Vec::new() };
        let main = Path::new(self.name()).file_name().unwrap_or_default().display().to_string();
        let (mut names, mut files) = (vec![self.name()], vec![file(self.name(), main)]);
        for Use { from, path, name } in &self.uses {
            let user = names.iter().position(|own| own == from).expect("a module is read before its own `USE`s");
            let module = names.iter().position(|own| own == name).unwrap_or_else(|| {
                let folder = files[user].name.rsplit_once('/').filter(|_| !Path::new(path).is_absolute());
                files.push(file(name, folder.map_or(path.clone(), |(folder, _)| format!("{folder}/{path}"))));
                names.push(name);
                names.len() - 1
            });
            files[user].uses.push((path.clone(), module));
        }
        let Settings { check, level, .. } = self.settings;
        let inputs = self.defaults.iter().map(|(text, argument)| (argument.name.clone(), text.clone())).collect();
        Archive {
            files,
            single_precision: check.single_precision,
            seed: check.seed,
            level,
            inputs,
            ..Archive::default()
        }
    }

    /// The value of each input whose default is one constant.
    ///
    /// A default is folded into the kernels, so each choice of inputs to give would need kernels of its own. Instead a
    /// compiled program has two sets: for none given, and for all of these given.
    pub(crate) fn constant_defaults(&self) -> Vec<Argument> {
        let graph = &self.ir.graph;
        let choices = graph.reachable(&self.ir.roots(), |_| true).into_iter().filter_map(|id| {
            let (Op::Select, &[is_given, given, default]) = (graph[id].op, &graph[id].operands[..]) else {
                return None;
            };
            let (Op::Given(number), Op::Input(_)) = (graph[is_given].op, graph[given].op) else { return None };
            let input = &self.ir.inputs[number as usize];
            let is_whole = input.layout == Layout::Leaf;
            let value = Array::from_constant(graph[default].known.filter(|_| is_whole)?)?.into();
            Some(Argument { name: input.name.clone(), value, is_exact: true })
        });
        choices.collect()
    }

    /// The builds that a GPU may be asked to run for these inputs: the usual one, and one that does without cuBLAS.
    pub(crate) fn gpu_builds(&self, binding: &Binding) -> Vec<Arc<Build>> {
        let usual = self.build(&binding.known, Target::Gpu);
        let mut multiplies = false;
        usual.schedule.plan.each_step(&mut |step| multiplies |= matches!(step, Step::Multiply { .. }));
        let own = || self.build(&Specialization { lacks_blas: true, ..binding.known.clone() }, Target::Gpu);
        std::iter::once(usual.clone()).chain(multiplies.then(own)).collect()
    }
}
