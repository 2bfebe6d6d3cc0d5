builtin_interfaces/Time stamp
float32 data
