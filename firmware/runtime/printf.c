/* Formatted output through the write call. */
#include <stdarg.h>

#include "core.h"

struct output {
    char pending[128];
    unsigned length;
    int total;
};

static void flush(struct output *out) {
    register int a0 __asm__("a0") = 1;
    register const char *a1 __asm__("a1") = out->pending;
    register unsigned a2 __asm__("a2") = out->length;
    register int a7 __asm__("a7") = 64;
    __asm__ volatile("fence\n ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    out->length = 0;
}

static void put(struct output *out, char c) {
    if (out->length == sizeof out->pending)
        flush(out);
    out->pending[out->length++] = c;
    out->total++;
}

static void pad(struct output *out, char fill, int count) {
    while (count-- > 0)
        put(out, fill);
}

static void put_string(struct output *out, const char *text, int width) {
    int length = 0;
    while (text[length])
        length++;
    pad(out, ' ', width - length);
    while (*text)
        put(out, *text++);
}

static void put_number(struct output *out, bool negative, unsigned magnitude, unsigned base, int width, bool zeros) {
    char digits[10];
    int count = 0;
    do {
        digits[count++] = "0123456789abcdef"[magnitude % base];
        magnitude /= base;
    } while (magnitude);

    int padding = width - count - negative;
    pad(out, ' ', zeros ? 0 : padding);
    pad(out, '-', negative);
    pad(out, '0', zeros ? padding : 0);
    while (count)
        put(out, digits[--count]);
}

int printf(const char *format, ...) {
    struct output out;
    out.length = 0;
    out.total = 0;
    va_list args;
    va_start(args, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            put(&out, *at);
            continue;
        }
        bool zeros = *++at == '0';
        int width = 0;
        while (*at >= '0' && *at <= '9')
            width = width * 10 + *at++ - '0';
        at += *at == 'l'; /* long has 32 bits too, and is what uint32_t is made of */

        if (*at == 'd') {
            int value = va_arg(args, int);
            put_number(&out, value < 0, value < 0 ? -(unsigned)value : (unsigned)value, 10, width, zeros);
        } else if (*at == 'u' || *at == 'x') {
            put_number(&out, false, va_arg(args, unsigned), *at == 'u' ? 10 : 16, width, zeros);
        } else if (*at == 's') {
            put_string(&out, va_arg(args, const char *), width);
        } else if (*at == 'c') {
            pad(&out, ' ', width - 1);
            put(&out, (char)va_arg(args, int));
        } else {
            assert(*at == '%'); /* no other conversion is known */
            put(&out, '%');
        }
    }
    va_end(args);
    flush(&out);
    return out.total;
}
