matmul_unit.v
systolic_array.v
pe_int8.v
delay_line.v
accumulator.v
requant.v
