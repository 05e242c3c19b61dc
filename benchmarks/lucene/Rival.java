import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.Term;
import org.apache.lucene.monitor.MatcherFactory;
import org.apache.lucene.monitor.Monitor;
import org.apache.lucene.monitor.MonitorQuery;
import org.apache.lucene.monitor.QueryMatch;
import org.apache.lucene.monitor.ScoringMatch;
import org.apache.lucene.queries.spans.SpanNearQuery;
import org.apache.lucene.queries.spans.SpanQuery;
import org.apache.lucene.queries.spans.SpanTermQuery;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.BoostQuery;
import org.apache.lucene.search.PhraseQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.TermQuery;

/**
 * Prints the stories a second that Lucene Monitor matches, warmed up, at its best batch size. Only the matching
 * thread's CPU time counts. Then prints the matches a story, if they are not scored.
 */
public class Rival {
  static final String FIELD = "text";

  public static void main(String[] args) throws IOException {
    List<MonitorQuery> queries = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      Query query = query(new ArrayDeque<>(List.of(line.split(" "))));
      queries.add(new MonitorQuery(String.valueOf(queries.size()), query));
    }
    List<String> stories = Files.readAllLines(Path.of(args[1]));
    double seconds = Double.parseDouble(args[2]) / 4;
    boolean scored = args[3].equals("scored");
    MatcherFactory<?> matcher = scored ? ScoringMatch.DEFAULT_MATCHER : QueryMatch.SIMPLE_MATCHER;
    try (Monitor monitor = new Monitor(new WhitespaceAnalyzer())) {
      monitor.register(queries);
      double matches = 0;
      for (String story : scored ? List.<String>of() : stories) {
        matches += monitor.match(document(story), matcher).getMatchCount();
      }
      rate(monitor, matcher, stories, 64, seconds);
      double best = 0;
      for (int batch : new int[] {1, 64, 512}) {
        best = Math.max(best, rate(monitor, matcher, stories, batch, seconds));
      }
      System.out.println(best + " " + matches / stories.size());
    }
  }

  /** Reads one query in prefix notation: an operator, a number, and then the operands. */
  static Query query(Deque<String> words) {
    String operator = words.pop();
    String number = words.pop();
    if (operator.equals("BOOST")) {
      return new BoostQuery(query(words), Float.parseFloat(number));
    }
    int count = Integer.parseInt(number);
    if (operator.equals("NEAR")) {
      return new SpanNearQuery(new SpanQuery[] {span(words), span(words)}, count, false);
    }
    if (operator.equals("PHRASE")) {
      String[] terms = new String[count];
      for (int i = 0; i < count; i++) {
        terms[i] = words.pop();
      }
      return count == 1 ? new TermQuery(new Term(FIELD, terms[0])) : new PhraseQuery(FIELD, terms);
    }
    BooleanQuery.Builder group = new BooleanQuery.Builder();
    for (int i = 0; i < count; i++) {
      Occur occur = operator.equals("OR") ? Occur.SHOULD : Occur.MUST;
      if (words.peek().equals("NOT")) {
        words.pop();
        occur = Occur.MUST_NOT;
      }
      group.add(query(words), occur);
    }
    return group.build();
  }

  static SpanQuery span(Deque<String> words) {
    return new SpanTermQuery(((TermQuery) query(words)).getTerm());
  }

  static Document document(String story) {
    Document document = new Document();
    document.add(new TextField(FIELD, story, Field.Store.NO));
    return document;
  }

  static double rate(Monitor monitor, MatcherFactory<?> matcher, List<String> stories, int size, double seconds)
      throws IOException {
    long start = cpuTime();
    int done = 0;
    while (cpuTime() - start < seconds * 1e9) {
      Document[] batch = new Document[size];
      for (int i = 0; i < size; i++) {
        batch[i] = document(stories.get(done++ % stories.size()));
      }
      monitor.match(batch, matcher);
    }
    return done * 1e9 / (cpuTime() - start);
  }

  static long cpuTime() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }
}
