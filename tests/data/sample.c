/* Makes a compiler use every kind of operand that it can. */
typedef int four __attribute__((vector_size(16)));
struct pair { long a, b, rest[30]; };
extern int table[64], odd __asm__("odd.name"), call(int, ...);
extern void take(void *);
_Thread_local int local;
static const char text[] = "<MCInst #1 NOOP> é; a, b = c";

int zero(void) { return 0; }
long address(long a, long b) { return a + 4 * b + 12; }
int globals(int i) { return table[i & 63] + table[5] + odd + local + text[i]; }
double floats(double x, float y) { return x * 1.2345 + y / 3.5f + __builtin_fmod(x, 2.0); }
four vectors(four a, four b) { return __builtin_shufflevector(a + b, a ^ b, 0, 5, -1, 3); }
unsigned char bytes(unsigned x, unsigned long long y) { return (x >> 8) + (y >> 33) + 200; }
int choose(int a, int b) { return a < b ? a + 3 : b > 9 ? b : -a; }
int atomics(int *p) { return __atomic_fetch_add(p, 1, 5) + __atomic_exchange_n(p + 1, 2, 2); }
void stop(int x) { if (x) __builtin_trap(); __builtin_prefetch(table); }

int cases(int x) {
  switch (x) {
  case 0: return call(1);
  case 1: return call(2, 2.0);
  case 2: return call(x, x) + 1;
  case 3: return 77;
  case 4: return call(5) * 3;
  case 5: return table[1];
  case 6: return call(0, table);
  }
  return -1;
}

int labels(int x) {
  void *volatile to = x ? &&first : &&second;
  goto *to;
first: return call(1);
second: return 2;
}

long frames(struct pair *from, int a, int b, int c, int d, int e, int f, int g, int h, int i) {
  struct pair copy = *from;
  take(&copy);
  return copy.a + h + i;
}

int loop(int *p, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += p[i] * i + (p[i] >> 3);
  return sum;
}

int assembly(int x) {
  __asm__ volatile("nop /* \"a\", b = c :: d; e */\n\tnop" : "+r"(x) : "r"(x + 1), "i"(4), "m"(odd) : "memory");
  return x;
}
