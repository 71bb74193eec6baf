"""Times mmt beside its peers. Run it through bench/peers.sh."""
