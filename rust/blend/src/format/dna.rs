//! SDNA: a file's own description of the structs in it.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::{Error, format::container::little_endian};

const DAMAGED: Error = Error::Damaged("its table of structs (SDNA) is inconsistent");

pub struct Dna {
    names: Vec<String>,
    types: Vec<Type>,
    pub structs: Vec<Struct>,
    by_name: FxHashMap<String, u32>,
    pub pointer_size: usize,
}

struct Type {
    name: String,
    size: usize,
    structure: Option<u32>,
}

pub struct Struct {
    pub name: String,
    pub size: usize,
    /// Indices of each field's type and declaration.
    declared: Vec<(usize, usize)>,
    fields: OnceLock<Vec<Field>>,
}

pub struct Field {
    pub name: String,
    pub type_name: String,
    /// The struct that the field is, or points to.
    pub structure: Option<u32>,
    pub stars: usize,
    pub offset: usize,
    /// The size of one element.
    pub size: usize,
    pub count: usize,
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn number(&mut self, size: usize) -> Option<usize> {
        self.at += size;
        self.bytes.get(self.at - size..self.at).map(|bytes| little_endian(bytes) as usize)
    }

    fn section(&mut self, tag: &[u8; 4]) -> Option<()> {
        self.at = self.at.next_multiple_of(4) + 4;
        (self.bytes.get(self.at - 4..self.at)? == tag).then_some(())
    }

    fn texts(&mut self) -> Option<Vec<String>> {
        let text = |cursor: &mut Self| {
            let text = std::ffi::CStr::from_bytes_until_nul(cursor.bytes.get(cursor.at..)?).ok()?;
            cursor.at += text.count_bytes() + 1;
            (text.count_bytes() < 256).then(|| text.to_string_lossy().into_owned())
        };
        (0..self.number(4)?).map(|_| text(self)).collect()
    }
}

impl Dna {
    pub fn read(bytes: &[u8], pointer_size: usize) -> Result<Self, Error> {
        Self::parse(Cursor { bytes, at: 0 }, pointer_size).ok_or(DAMAGED)
    }

    fn parse(mut cursor: Cursor, pointer_size: usize) -> Option<Self> {
        cursor.section(b"SDNA")?;
        cursor.section(b"NAME")?;
        let names = cursor.texts()?;
        cursor.section(b"TYPE")?;
        let type_names = cursor.texts()?;
        cursor.section(b"TLEN")?;
        let sized = |name| Some(Type { name, size: cursor.number(2)?, structure: None });
        let mut types: Vec<_> = type_names.into_iter().map(sized).collect::<Option<_>>()?;
        cursor.section(b"STRC")?;
        let mut structs = Vec::new();
        for index in 0..cursor.number(4)? {
            let (own, fields) = (cursor.number(2)?, cursor.number(2)?);
            let field =
                |_| Some((cursor.number(2)?, cursor.number(2)?)).filter(|f| f.0 < types.len() && f.1 < names.len());
            let declared = (0..fields).map(field).collect::<Option<_>>()?;
            let own = types.get_mut(own)?;
            own.structure = Some(index as u32);
            structs.push(Struct { name: own.name.clone(), size: own.size, declared, fields: OnceLock::new() });
        }
        let by_name = structs.iter().zip(0..).map(|(structure, index)| (structure.name.clone(), index)).collect();
        Some(Self { names, types, structs, by_name, pointer_size })
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    pub fn structure(&self, index: u32) -> &Struct {
        &self.structs[index as usize]
    }

    /// The fields of a struct. Each lies within the struct's size.
    pub fn fields(&self, index: u32) -> &[Field] {
        let structure = self.structure(index);
        structure.fields.get_or_init(|| {
            let mut offset = 0;
            let place = |(type_index, name): &(usize, usize)| {
                let field = self.field(&self.types[*type_index], &self.names[*name], offset)?;
                offset = offset.checked_add(field.size.checked_mul(field.count)?)?;
                (offset <= structure.size).then_some(field)
            };
            structure.declared.iter().map_while(place).filter(|field| field.size * field.count > 0).collect()
        })
    }

    /// From a C declaration such as `*next`, `co[3]` or `(*callback)()`.
    fn field(&self, of: &Type, declaration: &str, offset: usize) -> Option<Field> {
        let mut parts = declaration.split('[');
        let name = parts.next()?;
        let count =
            parts.try_fold(1usize, |count, part| count.checked_mul(part.trim_end_matches([']', ')']).parse().ok()?))?;
        let stars = name.matches('*').count();
        Some(Field {
            name: name.trim_matches(['*', '(', ')']).into(),
            type_name: of.name.clone(),
            structure: of.structure,
            stars,
            offset,
            size: if stars > 0 { self.pointer_size } else { of.size },
            count,
        })
    }
}
