xquery version "1.0-ml";
module namespace plugin = "http://marklogic.com/data-hub/plugins";

declare option xdmp:mapping "false";

declare function plugin:collect($options as map:map) as xs:string* {
  cts:uris((), (), cts:collection-query("orders"))
};

declare function plugin:create-content($id as xs:string, $options as map:map) as map:map {
  let $source := fn:doc($id)/*:envelope/*:instance/order
  return json:object()
    => map:with("$type", "Order")
    => map:with("$version", "1.0.0")
    => map:with("id", xs:int($source/id))
    => map:with("customer", fn:concat($source/customer/first, " ", $source/customer/last))
    => map:with("email", fn:lower-case($source/customer/email))
    => map:with("city", xs:string($source/customer/city))
    => map:with("placed", xs:date($source/placed))
    => map:with("status", if ($source/status = "S") then "shipped" else "open")
    => map:with("cents", fn:sum(for $line in $source/line return xs:int($line/cents) * xs:int($line/quantity)))
    => map:with("skus", json:to-array($source/line/sku ! xs:string(.)))
    => map:with("note", xs:string($source/note))
};

declare function plugin:create-headers($id as xs:string, $content as item()?, $options as map:map) as node()* {
  <source>{ $id }</source>
};

declare function plugin:create-triples(
  $id as xs:string, $content as item()?, $headers as item()*, $options as map:map
) as sem:triple* {
  ()
};

declare function plugin:write($id as xs:string, $envelope as node(), $options as map:map) as empty-sequence() {
  xdmp:document-insert($id, $envelope, xdmp:default-permissions(), map:get($options, "entity"))
};
