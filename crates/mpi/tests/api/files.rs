use std::fs;

use tempfile::TempDir;
use tutti_mpi::{Access, ErrorKind, File};

use crate::{Particle, kind, on, particle};

#[test]
fn blocks_of_structs_make_one_array() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("array");
    on(4, move |world| {
        let corner = [world.rank() / 2 * 2, world.rank() % 2 * 3];
        let block: Vec<_> = (0..6).map(|index| particle((corner[0] + index / 3) * 6 + corner[1] + index % 3)).collect();
        let mut file = File::open_with_hints(world, &path, Access::CreateNew, &[("cb_buffer_size", "65536")])?;
        file.set_block_view::<Particle, 2>(5, [4, 6], [2, 3], corner)?;
        file.write_at_all(&block, 0)?;
        file.sync()?;
        let mut back = [Particle::default(); 30];
        assert_eq!((file.read_at_all(&mut back[..6], 0)?, &back[..6]), (6, &block[..]));
        file.set_view::<Particle>(5)?;
        assert_eq!((file.read_at(&mut back, 1)?, file.size()?), (23, 5 + 24 * 19));
        assert!(back[..23].iter().copied().eq((1..24).map(particle)));
        Ok(file.close()?)
    });
}

#[test]
fn ranks_share_a_position_and_a_dropped_file_keeps_its_data() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("log");
    on(3, move |world| {
        let (letter, file) = (b'a' + world.rank() as u8, File::open(world, &path, Access::Create)?);
        file.set_atomic(true)?;
        file.write_ordered(&[letter; 2])?;
        file.write_shared(b"-")?;
        file.write_at(&[letter], 9 + world.rank() as u64)?;
        file.sync()?;
        file.set_size(11)?;
        drop(file);
        let (file, mut two) = (File::open(world, &path, Access::Read)?, [0_u8; 2]);
        assert_eq!((file.read_ordered(&mut two)?, two), (2, [letter; 2]));
        assert_eq!((file.read_shared(&mut two[..1])?, two[0]), (1, b'-'));
        Ok(())
    });
    assert_eq!(fs::read(folder.path().join("log")).unwrap(), b"aabbcc---ab");
}

#[test]
fn errors_have_their_kinds() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("file");
    on(2, move |world| {
        assert_eq!(kind(File::open(world, &path, Access::ReadWrite)), ErrorKind::NotFound);
        File::open(world, &path, Access::Create)?.close()?;
        assert_eq!(kind(File::open(world, &path, Access::CreateNew)), ErrorKind::AlreadyExists);
        let mut file = File::open(world, &path, Access::Read)?;
        assert_eq!(kind(file.write_at(&[1], 0)), ErrorKind::PermissionDenied);
        assert_eq!(kind(file.set_block_view::<u8, 1>(0, [2], [2], [world.rank()])), ErrorKind::Argument);
        Ok(())
    });
}
