//! One .blend, indexed: its blocks, its structs and its data-blocks.

use std::ops::Range;

use model::{BlockName, Kind, Series};
use rustc_hash::FxHashMap;

use crate::{
    Error,
    content::plan::{Plan, Plans},
    format::{
        container::{Block, Header},
        dna::Dna,
        storage::Storage,
        view::View,
    },
};

/// Windows, screens and workspaces.
const INTERFACE: [&[u8]; 4] = [b"WM", b"SN", b"SR", b"WS"];

pub struct File {
    pub series: Series,
    pub dna: Dna,
    pub ids: Vec<Id>,
    pub storage: Storage,
    pub header: Header,
    pub blocks: Vec<Block>,
    pub plans: Plans,
    id_at: FxHashMap<u64, u32>,
}

/// A data-block.
pub struct Id {
    pub name: BlockName,
    pub interface: bool,
    pub fake_user: bool,
    pub is_override: bool,
    /// A library that only holds packed copies of another's data.
    pub is_archive: bool,
    /// Only named here; its data is in a library.
    pub placeholder: bool,
    pub library: Option<u32>,
    pub session_uid: u64,
    /// Its own block, then the data blocks that follow it.
    pub blocks: Range<usize>,
}

impl File {
    pub fn read(storage: Storage) -> Result<Self, Error> {
        let bytes = &storage.plain;
        let header = Header::read(bytes)?;
        let blocks: Vec<_> = header.blocks(bytes).collect::<Result<_, _>>()?;
        let table = blocks.iter().rfind(|block| &block.code == b"DNA1").ok_or(Error::Damaged("it has no SDNA"))?;
        let dna = Dna::read(&bytes[table.body.clone()], header.pointer_size)?;
        if blocks.iter().any(|block| block.structure as usize >= dna.structs.len()) {
            return Err(Error::Damaged("a block is of a struct that the file does not describe"));
        }
        let plans = Plans::new(&dna);
        let mut file = Self {
            series: header.series,
            header,
            dna,
            ids: Vec::new(),
            storage,
            blocks,
            plans,
            id_at: FxHashMap::default(),
        };
        file.index_ids()?;
        Ok(file)
    }

    fn index_ids(&mut self) -> Result<(), Error> {
        let is_id = |block: &Block| block.code[2..] == [0, 0];
        let starts: Vec<_> = (0..self.blocks.len()).filter(|index| is_id(&self.blocks[*index])).collect();
        self.id_at = starts.iter().zip(0..).map(|(start, index)| (self.blocks[*start].address, index)).collect();
        let ids = starts.iter().map(|start| self.id(*start)).collect::<Option<_>>();
        self.ids = ids.ok_or(Error::Damaged("a data-block has no name"))?;
        for index in 0..self.ids.len() {
            if let Some(library) =
                self.ids[index].library.filter(|library| self.ids[*library as usize].library.is_none())
            {
                let library = self.ids[library as usize].name.name.clone();
                self.ids[index].name.name += &format!(" [{library}]");
            }
        }
        // From 5.0 on, linked data that is packed into the file lies in further libraries of its own library's name.
        let mut archives = FxHashMap::default();
        for id in self.ids.iter_mut().filter(|id| id.is_archive) {
            let number = archives.entry(id.name.name.clone()).and_modify(|number| *number += 1).or_insert(1);
            id.name.name += &format!(" (packed {number})");
        }
        Ok(())
    }

    fn id(&self, start: usize) -> Option<Id> {
        let block = &self.blocks[start];
        let placeholder = &block.code == b"ID\0\0";
        let header = View::new(self, self.dna.find("ID")?, self.body(block))?;
        let (code, name) = header.text("name").split_at_checked(2)?;
        let data = self.blocks[start + 1..].iter().take_while(|block| &block.code == b"DATA").count();
        let kind = Kind::from_code(code);
        // Render results and viewer images are buffers that come and go with rendering.
        let buffer = kind == Kind::Image && !placeholder && self.view(block)?.number("type") >= 4;
        Some(Id {
            name: BlockName::new(kind, String::from_utf8_lossy(name)),
            // From 4.3 on, picking up a tool links its brush from Blender's own assets.
            interface: buffer || INTERFACE.contains(&code) || (kind == Kind::Brush && placeholder),
            is_override: header.number("override_library") != 0,
            is_archive: kind == Kind::Library
                && self.view(block).is_some_and(|library| library.number("archive_parent_library") != 0),
            fake_user: !placeholder && header.number("flag") & 1 << 9 != 0,
            placeholder,
            library: self.id_at(header.number("lib")),
            session_uid: header.number("session_uid") | header.number("session_uuid"),
            blocks: start..start + 1 + data,
        })
    }

    pub fn id_at(&self, address: u64) -> Option<u32> {
        self.id_at.get(&address).copied().filter(|_| address != 0)
    }

    pub fn body(&self, block: &Block) -> &[u8] {
        &self.storage.plain[block.body.clone()]
    }

    pub fn view(&self, block: &Block) -> Option<View<'_>> {
        View::new(self, block.structure, self.body(block))
    }

    pub fn blocks_of(&self, id: u32) -> &[Block] {
        &self.blocks[self.ids[id as usize].blocks.clone()]
    }

    pub fn plan(&self, structure: u32) -> &Plan {
        self.plans.of(&self.dna, structure)
    }

    /// Files with the same table lay out every struct alike.
    pub fn struct_table(&self) -> &[u8] {
        self.blocks.iter().rfind(|block| &block.code == b"DNA1").map_or(&[], |block| self.body(block))
    }

    fn global(&self) -> Option<View<'_>> {
        self.view(self.blocks.iter().find(|block| &block.code == b"GLOB")?)
    }

    /// The scene that the file opens on.
    pub fn current_scene(&self) -> Option<u32> {
        self.id_at(self.global()?.number("curscene"))
    }

    pub fn subversion(&self) -> u64 {
        self.global().map_or(0, |global| global.number("subversion"))
    }
}
