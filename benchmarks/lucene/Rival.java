import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.Term;
import org.apache.lucene.monitor.Monitor;
import org.apache.lucene.monitor.MonitorQuery;
import org.apache.lucene.monitor.ScoringMatch;
import org.apache.lucene.search.BooleanClause;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.BoostQuery;
import org.apache.lucene.search.TermQuery;

/** Prints the stories a second that Lucene Monitor scores, warmed up, at its best batch size. */
public class Rival {
  public static void main(String[] args) throws IOException {
    List<MonitorQuery> queries = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      BooleanQuery.Builder query = new BooleanQuery.Builder();
      for (String clause : line.split(" ")) {
        String[] parts = clause.split(":");
        TermQuery term = new TermQuery(new Term("text", parts[0]));
        query.add(new BoostQuery(term, Float.parseFloat(parts[1])), BooleanClause.Occur.SHOULD);
      }
      queries.add(new MonitorQuery(String.valueOf(queries.size()), query.build()));
    }
    List<String> stories = Files.readAllLines(Path.of(args[1]));
    double seconds = Double.parseDouble(args[2]) / 4;
    try (Monitor monitor = new Monitor(new WhitespaceAnalyzer())) {
      monitor.register(queries);
      rate(monitor, stories, 64, seconds);
      double best = 0;
      for (int batch : new int[] {1, 64, 512}) {
        best = Math.max(best, rate(monitor, stories, batch, seconds));
      }
      System.out.println(best);
    }
  }

  static double rate(Monitor monitor, List<String> stories, int size, double seconds) throws IOException {
    long start = System.nanoTime();
    int done = 0;
    while (System.nanoTime() - start < seconds * 1e9) {
      Document[] batch = new Document[size];
      for (int i = 0; i < size; i++) {
        batch[i] = new Document();
        batch[i].add(new TextField("text", stories.get(done++ % stories.size()), Field.Store.NO));
      }
      monitor.match(batch, ScoringMatch.DEFAULT_MATCHER);
    }
    return done * 1e9 / (System.nanoTime() - start);
  }
}
