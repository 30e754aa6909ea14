import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.Header;
import io.debezium.engine.format.JsonByteArray;
import io.debezium.engine.format.KeyValueHeaderChangeEventFormat;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/** Runs Debezium into a broker or a file, or Kafka Connect's JsonConverter over messages. */
public final class Peer {
  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("convert")) {
      convert();
    } else if (arguments[0].equals("write")) {
      write(read(arguments[1]), arguments[2], Long.parseLong(arguments[3]));
    } else {
      for (int at = 2; at < arguments.length; at++) {
        publish(read(arguments[at]), read(arguments[1]));
      }
    }
  }

  private static Properties read(String file) throws Exception {
    Properties properties = new Properties();
    properties.load(new FileReader(file, StandardCharsets.UTF_8));
    return properties;
  }

  /** Reads each line of standard input, checks it against its schema, and writes it again. */
  private static void convert() throws Exception {
    try (JsonConverter converter = new JsonConverter()) {
      converter.configure(Map.of("schemas.enable", "true"), false);
      BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        SchemaAndValue data = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
        ConnectSchema.validateValue(data.schema(), data.value());
        System.out.write(converter.fromConnectData("topic", data.schema(), data.value()));
        System.out.println();
      }
    }
  }

  /** Until it is killed. A batch counts as done once the broker has all of it. */
  private static void publish(Properties connector, Properties settings) {
    var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    Delivery delivery =
        events -> {
          for (ChangeEvent<byte[], byte[]> event : events) {
            var record = new ProducerRecord<>(event.destination(), event.key(), event.value());
            List<Header<byte[]>> headers = event.headers();
            headers.forEach(header -> record.headers().add(header.getKey(), header.getValue()));
            producer.send(record);
          }
          producer.flush();
        };
    new Thread(engine(connector, delivery, () -> {})).start();
  }

  /** Writes `count` values, one to a line. A batch counts as done once the disk has all of it. */
  private static void write(Properties connector, String path, long count) throws Exception {
    var file = new FileOutputStream(path);
    var out = new BufferedOutputStream(file, 1 << 20);
    var left = new CountDownLatch((int) count);
    var engine =
        engine(
            connector,
            events -> {
              for (ChangeEvent<byte[], byte[]> event : events) {
                out.write(event.value());
                out.write('\n');
              }
              out.flush();
              file.getFD().sync();
            },
            left::countDown);
    new Thread(engine).start();
    left.await();
    engine.close();
    System.exit(0);
  }

  private interface Delivery {
    void deliver(List<ChangeEvent<byte[], byte[]>> events) throws IOException;
  }

  private static DebeziumEngine<ChangeEvent<byte[], byte[]>> engine(
      Properties connector, Delivery delivery, Runnable afterEach) {
    DebeziumEngine.ChangeConsumer<ChangeEvent<byte[], byte[]>> consumer =
        (events, committer) -> {
          try {
            delivery.deliver(events);
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
          for (ChangeEvent<byte[], byte[]> event : events) {
            committer.markProcessed(event);
          }
          committer.markBatchFinished();
          events.forEach(event -> afterEach.run());
        };
    var format =
        KeyValueHeaderChangeEventFormat.of(JsonByteArray.class, JsonByteArray.class, JsonByteArray.class);
    return DebeziumEngine.create(format)
        .using(connector)
        .using(
            (succeeded, message, error) -> {
              System.err.println(message);
              System.exit(succeeded ? 0 : 1);
            })
        .notifying(consumer)
        .build();
  }
}
