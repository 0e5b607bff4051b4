{% from "choice.xml" import choice %}
{# Label Studio escapes the sign for "child of" in a style, so no rule here uses it. #}
<View className="mieds-dialogue">
  <Style>
    .mieds-dialogue { display: flex; gap: 12px; align-items: flex-start; }
    .mieds-said { flex: 1; min-width: 0; }
    .mieds-said .htx-richtext { font-size: 16px; line-height: 1.7; white-space: pre-wrap; overflow-wrap: anywhere; }
    .mieds-said br, .mieds-said span[class*="richtext__line"]:empty { display: none; }
    .mieds-said span[class*="richtext__line"]:not(:empty) { display: block; padding: 1px 8px 1px calc(3em + 8px); text-indent: -3em; border-left: 4px solid #f0a030; }
    .mieds-said span[class*="richtext__line"]:not(:empty):nth-of-type(even) { margin-left: 2em; border-color: #4c5fa9; background: rgba(76, 95, 169, .09); }
    .mieds-said .htx-highlight { border-radius: 3px; scroll-margin: 80px; }
    .mieds-said .htx-highlight[data-label]::after { font: 600 12px sans-serif !important; vertical-align: baseline !important; padding: 0 3px; white-space: nowrap; }
    .mieds-said [class*="htx-highlight-doubt"], .mieds-said [data-label$=":{{ undecided }}"] { outline: 2px dashed #e65100; outline-offset: 1px; }
    .mieds-tools { flex: 0 0 250px; min-width: 0; position: sticky; top: 0; font-size: 13px; }
    .mieds-tools .ant-select { width: 100% !important; }
    .mieds-tools .ant-typography { margin: 0 0 4px !important; font: 13px/1.5 sans-serif !important; }
    .mieds-tools span[class*="label__text"] { white-space: normal; }
    .mieds-tools span[class*="-label_margins"] { height: auto; min-height: 26px; margin: 0 0 4px !important; }
    .mieds-unseen { display: none; }
  </Style>
  <View className="mieds-said">
    <Text name="text" value="$text" showLabels="true" granularity="symbol"/>
  </View>
  <View className="mieds-tools">
    <Header value="{{ '$answers' if review else '$progress' }}"/>
    <Labels name="status" toName="text" showInline="false">
{% for status in statuses %}
{% set words = status.meanings.values() | unique | join(" / ") %}
{% set ambiguous = statuses | selectattr("meanings", "eq", status.meanings) | list | length > 1 %}
      <Label value="{{ words | replace('$', '＄') }}{{ '（%s）' % status.name | replace('$', '＄') if ambiguous }}" alias="{{ status.name }}" background="{{ status.colour }}"{% if status.key %} hotkey="{{ status.key }}"{% endif %}/>
{% endfor %}
{% if review %}
{% for side, key in sides.items() %}
      <Label value="采纳 {{ key }}" alias="{{ side }}" background="#00838f" hotkey="{{ key | lower }}"/>
{% endfor %}
      <Label value="{{ undecided }}" background="#ff9800" hotkey="d"/>
{% endif %}
    </Labels>
    <Taxonomy name="item" toName="text" labeling="true" perRegion="true" required="true" requiredMessage="选中的这一处还没有项目。请选一个，或按 Backspace 删除。" leafsOnly="true" maxUsages="1" pathSeparator=" ▸ " dropdownWidth="420" placeholder="项目：名称、同义词或拼音首字母">
{% for category in ontology.categories %}
      {{ choice(category.name, category.name) }}>
{% for item in category.items %}
        {{ choice(item.name, searched(item)) }}>{{ choice(item.name, item.name) }}/></Choice>
{% endfor %}
      </Choice>
{% endfor %}
    </Taxonomy>
{% if review %}
    <View className="mieds-unseen">
      <Number name="decided" toName="text" perRegion="true" required="true" whenLabelValue="{{ undecided }}" requiredMessage="选中的这一处还没有决定。"/>
    </View>
{% endif %}
    <Choices name="no_labels" toName="text" choice="multiple">
      <Choice value="整段没有可标的内容" alias="none" hotkey="0"/>
    </Choices>
    <View className="mieds-keys">
      <Header value="改状态：点一处，按数字"/>
      <Header value="添加：按数字，拖选，点它，选项目"/>
      <Header value="删除 Backspace　下一处 Alt+."/>
      <Header value="撤销 Ctrl+Z　提交 Ctrl+Enter"/>
      <Header value="橙色虚线框：{{ '待您决定' if review else '把握不大，请细看' }}"/>
    </View>
  </View>
  <!-- Leave this line in: it tells mieds the campaign and its ontology. {{ stamp }} -->
</View>
