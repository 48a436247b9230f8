import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import sun.misc.Signal;

/** What the benchmark asks of a peer, passed as -Djob.NAME=VALUE. */
final class Job {
  private Job() {}

  static String get(String name) {
    return System.getProperty("job." + name);
  }

  static int number(String name) {
    return Integer.parseInt(get(name));
  }

  static boolean is(String name) {
    return Boolean.parseBoolean(get(name));
  }

  /** Batches and compression like Garnish's. */
  static Properties producer() {
    Properties p = new Properties();
    p.put("compression.type", "snappy");
    p.put("linger.ms", is("low-latency") ? "0" : "10");
    p.put("batch.size", is("low-latency") ? "16384" : "262144");
    p.put("acks", "all");
    p.put("enable.idempotence", "true");
    return p;
  }

  static Properties consumer() {
    Properties p = new Properties();
    p.put("isolation.level", "read_committed");
    p.put("max.poll.records", get("max-poll-records"));
    p.put("receive.buffer.bytes", "-1");
    return p;
  }

  /** Waits for SIGTERM in place of the JVM, whose shutdown hooks would cut a clean stop short. */
  static void awaitStop() throws InterruptedException {
    CountDownLatch stop = new CountDownLatch(1);
    Signal.handle(new Signal("TERM"), signal -> stop.countDown());
    stop.await();
  }
}
