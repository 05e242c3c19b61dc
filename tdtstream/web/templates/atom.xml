<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ id }}</id>
  <title type="text">{{ title }}</title>
  <updated>{{ updated.isoformat() }}</updated>
  <author><name>tdtstream</name></author>
  <link rel="self" href="{{ desk_url }}/atom/{{ secret }}"/>
  {% for entry in entries %}
  {% set event, item = entry.event, entry.item %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ item.headline }}{{ " (updated)" if item.corrected }}</title>
    <updated>{{ entry.updated.isoformat() }}</updated>
    {% if item.source %}<author><name>{{ item.source }}</name></author>{% endif %}
    <category term="{{ event.id }}" label="{{ event.name }}"/>
    <link rel="alternate" href="{{ item.url or desk_url ~ entry.path }}"/>
    <link rel="related" href="{{ desk_url }}{{ entry.path }}"/>
    <summary type="text">{{ item.sentence or item.headline }}{% if item.coverage %} ({{ item.coverage }}){% endif %}</summary>
  </entry>
  {% endfor %}
</feed>
