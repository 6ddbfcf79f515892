{# A table of the Word file. Widths are in twentieths of a point, and rules in eighths. #}
{% macro rule(side, size) %}<w:{{ side }} w:val="single" w:sz="{{ size }}" w:space="0" w:color="000000"/>{% endmacro %}

{% macro cell(text, column, keeps_next, role="") %}
<w:tc>
  <w:tcPr>
    {% if role == "title" %}
    <w:tcW w:w="{{ widths | sum }}" w:type="dxa"/><w:gridSpan w:val="{{ widths | length }}"/>
    {% else %}
    <w:tcW w:w="{{ widths[column] }}" w:type="dxa"/>
    {% endif %}
    {% if role == "heading" %}<w:tcBorders>{{ rule("bottom", 4) }}</w:tcBorders><w:vAlign w:val="bottom"/>{% endif %}
  </w:tcPr>
  <w:p>
    <w:pPr>
      <w:pStyle w:val="{{ style }}"/>
      {% if keeps_next %}<w:keepNext/>{% endif %}
      {% if role == "grouped" and not column %}<w:ind w:left="140"/>{% endif %}
      {% if column and table.style not in ("words", "prose") or table.style == "even" %}<w:jc w:val="right"/>{% endif %}
    </w:pPr>
    <w:r>{% if role in ("heading", "title") %}<w:rPr><w:b/></w:rPr>{% endif %}<w:t xml:space="preserve">{{ text }}</w:t></w:r>
  </w:p>
</w:tc>
{% endmacro %}

<w:tbl xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
  <w:tblPr>
    <w:tblW w:w="{{ widths | sum }}" w:type="dxa"/>
    <w:tblBorders>{{ rule("top", 8) }}{{ rule("bottom", 8) }}</w:tblBorders>
    <w:tblLayout w:type="fixed"/>
    <w:tblCellMar><w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/></w:tblCellMar>
  </w:tblPr>
  <w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
  <w:tr>
    <w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>
    {% for text in table.headings %}{{ cell(text, loop.index0, true, "heading") }}{% endfor %}
  </w:tr>
  {% for group in table.shown %}
  {% set is_last_group = loop.last %}
  {% if group.title %}<w:tr><w:trPr><w:cantSplit/></w:trPr>{{ cell(group.title, 0, true, "title") }}</w:tr>{% endif %}
  {% for row in group.rows %}
  {% set keeps_next = is_kept_whole and not (is_last_group and loop.last) %}
  <w:tr>
    <w:trPr><w:cantSplit/></w:trPr>
    {% for text in row %}{{ cell(text, loop.index0, keeps_next, "grouped" if group.title else "") }}{% endfor %}
  </w:tr>
  {% endfor %}
  {% endfor %}
</w:tbl>
