"""The executables: each is a module here with a `main(argv) -> int`. CMakeLists.txt runs this."""

NODES = ("camera", "markers", "mavlink", "mavros", "policy", "px4_dds", "recorder", "sim")

if __name__ == "__main__":
    print(*NODES, sep=";", end="")
