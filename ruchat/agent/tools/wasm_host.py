"""Runs one WASI module. It gets a read-only folder and its output, and neither sockets nor variables."""

import sys

import wasmtime


def main(module: str, folder: str, fuel: str, megabytes: str, *arguments: str) -> int | str:
    config, wasi = wasmtime.Config(), wasmtime.WasiConfig()
    config.consume_fuel = True
    engine = wasmtime.Engine(config)
    store, linker = wasmtime.Store(engine), wasmtime.Linker(engine)
    store.set_fuel(int(fuel))
    store.set_limits(memory_size=int(megabytes) << 20, memories=1, table_elements=1 << 20)
    wasi.argv = ["tool", *arguments]
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    wasi.preopen_dir(folder, ".", fs_mutable=False)
    store.set_wasi(wasi)
    linker.define_wasi()
    try:
        start = (
            linker.instantiate(store, wasmtime.Module.from_file(engine, module)).exports(store).get("_start")
        )
        if not isinstance(start, wasmtime.Func):
            return "The module exports no function _start."
        start(store)
    except wasmtime.ExitTrap as ending:
        return ending.code
    except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
        return f"The module failed: {str(error).strip().splitlines()[-1].strip()}"
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
