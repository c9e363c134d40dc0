"""The torch engine: SpikingJelly modules on a CPU or a GPU, with any loss or backbone."""
