builtin_interfaces/Time stamp
int32 data
