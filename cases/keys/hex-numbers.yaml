title: A number in hex means the same as in decimal
rules: [7143-6.1-c]
each:
  lower: {value: "0x10000"}
  upper: {value: "0X10000"}
  letters: {value: "0xfA00"}
steps:
  - login: {keys: {MaxBurstLength: $value, FirstBurstLength: 4096}}
  - expect: {success: true, keys: {MaxBurstLength: 512..65536}}
