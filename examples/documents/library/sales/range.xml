<?xml version="1.0" encoding="UTF-8"?>
<range>
  <item>Oak dining table</item>
  <item>Pine bookcase</item>
</range>
