<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="{{ name }}" tests="{{ summary.total + unexplained }}" failures="{{ summary.failed }}" errors="{{ summary.not_run + unexplained }}" skipped="{{ summary.skipped + (summary.quarantined or 0) }}">
{% if unexplained %}
  <testsuite name="TestRun" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="TestRun" name="{{ name }}"><error type="{{ status.reason }}" message="{{ status.message }}"/></testcase>
  </testsuite>
{% endif %}
{% for tally, (file, tests) in files %}
  <testsuite name="{{ file }}" tests="{{ tally.tests }}" failures="{{ tally.failures }}" errors="{{ tally.errors }}" skipped="{{ tally.skipped }}" time="{{ tally.time }}">
  {% for test in tests %}
    {% set error = test.failure.message if test.failure else "" %}
    <testcase classname="{{ file }}" name="{{ test.label }}{{ test.title }}" file="{{ file }}" line="{{ test.line }}" time="{{ test.duration_ms / 1000 }}">
    {% if test.shown == "quarantined" %}
      <skipped type="quarantined" message="In quarantine, and {{ 'failed' if test.outcome == 'failed' else 'did not run' }}.">{{ error }}</skipped>
    {% elif test.outcome == "failed" %}
      <failure message="{{ error.partition('\n')[0] }}">{{ error }}</failure>
    {% elif test.outcome == "flaky" %}
      <flakyFailure message="{{ error.partition('\n')[0] }}">{{ error }}</flakyFailure>
    {% elif test.outcome == "skipped" %}
      <skipped/>
    {% elif test.outcome in unfinished %}
      <error type="{{ outcome(test) }}" message="The test has no result.">{{ error }}</error>
    {% endif %}
    </testcase>
  {% endfor %}
  </testsuite>
{% endfor %}
</testsuites>
