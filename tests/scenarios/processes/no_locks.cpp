// Preloaded, it grants every lock, as a file system does whose locks are local to each host.

extern "C" int flock(int /*descriptor*/, int /*operation*/) {
  return 0;
}
