//! Prints what name.c does.

fn main() {
    tutti_mpi::run(|world| {
        let ranks = world.all_reduce(1, tutti_mpi::op::Sum)?;
        if world.rank() == 0 {
            println!("Tutti {ranks}");
        }
        Ok(())
    });
}
