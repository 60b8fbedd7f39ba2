/* Adds 1 to every element of a tensor on the SFPU, as the usual pipeline of three programs on five cores:
 *
 *   DRAM -> reader -> CB_IN -> unpack -> SrcA -> math -> Dst -> pack -> CB_OUT -> writer -> DRAM
 *
 * Every stage has room for two tiles, so all of them work at once. This is what the three programs agree on. */
#ifndef ADD_ONE_H
#define ADD_ONE_H

enum { CB_IN, CB_OUT };
enum { ARG_IN, ARG_OUT };

#endif
