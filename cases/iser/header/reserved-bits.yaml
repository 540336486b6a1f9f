title: Reserved bits of the header, and STags whose flags are clear, are ignored
transports: [iser]
rules: [7145-9.2-a]
steps:
  - login: {}
  - iser:
      header:
        set:
          flags: 0x13
          reserved: 0xffffff
          write_stag: 0xffffffff
          write_base: 0xffffffffffffffff
          read_stag: 0xffffffff
          read_base: 0xffffffffffffffff
  - ping: {}
  - expect: {success: true}
