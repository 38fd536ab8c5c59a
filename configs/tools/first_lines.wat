;; Prints the first 400 bytes of the file that its argument names. Exits with WASI's error number.
(module
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open"
    (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  ;; 0: a buffer's address and length; 8: a result; 16: the arguments' addresses; 64: the buffer; 512: the arguments
  (memory (export "memory") 1)
  (func $must (param $error i32) (if (local.get $error) (then (call $exit (local.get $error)))))
  (func (export "_start") (local $path i32) (local $length i32)
    (call $must (call $args (i32.const 16) (i32.const 512)))
    (local.set $path (i32.load (i32.const 20)))
    (loop $measure
      (if (i32.load8_u (i32.add (local.get $path) (local.get $length)))
        (then (local.set $length (i32.add (local.get $length) (i32.const 1))) (br $measure))))
    ;; Descriptor 3 is the repository, and right 2 is reading.
    (call $must (call $open (i32.const 3) (i32.const 0) (local.get $path) (local.get $length)
      (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)))
    (i32.store (i32.const 0) (i32.const 64))
    (i32.store (i32.const 4) (i32.const 400))
    (call $must (call $read (i32.load (i32.const 8)) (i32.const 0) (i32.const 1) (i32.const 4)))
    (call $must (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
