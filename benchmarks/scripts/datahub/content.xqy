xquery version "1.0-ml";
module namespace plugin = "http://marklogic.com/data-hub/plugins";

declare function plugin:create-content($id as xs:string, $options as map:map) as map:map {
  let $source := fn:doc($id)/envelope/instance
  return json:object()
    => map:with("$type", "Order")
    => map:with("$version", "0.0.1")
    => map:with("$attachments", $source)
    => map:with("id", xs:string($source/id))
    => map:with("customer", $source/first || " " || $source/last)
    => map:with("email", fn:lower-case($source/email))
    => map:with("country", xs:string($source/country))
    => map:with("cents", xs:integer($source/cents) * xs:integer($source/quantity))
};
